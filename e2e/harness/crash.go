package harness

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

// A real kubelet's back-off doubles from 10 seconds to 5 minutes.
const firstBackOff, lastBackOff = time.Second, 8 * time.Second

// crashRule makes an app exit on the values that it was started with.
type crashRule struct {
	when     func(Start) bool
	readyFor time.Duration
}

func (r *crashRule) isAtOnce() bool { return r != nil && r.readyFor == 0 }

// Crash puts each pod in a namespace whose start matches into CrashLoopBackOff:
// those that run now, and new ones without their ever being Ready. Each restart
// reads the pod's Secrets again, so a pod gets well once they no longer match,
// or once mend is called. A restart on the same values is not added to Starts.
func (k *Kubelet) Crash(namespace string, when func(Start) bool) (mend func()) {
	return k.CrashAfter(namespace, 0, when)
}

// CrashAfter is Crash for an app that is Ready for a while after each start. The
// while counts from the container's startedAt, which is rounded down to the second.
func (k *Kubelet) CrashAfter(namespace string, readyFor time.Duration, when func(Start) bool) (mend func()) {
	rule := &crashRule{when: when, readyFor: readyFor}
	edit := func(change func([]*crashRule) []*crashRule) {
		k.mu.Lock()
		k.crashRules[namespace] = change(slices.Clone(k.crashRules[namespace]))
		k.mu.Unlock()
		pods, _ := k.pods.Pods(namespace).List(labels.Everything())
		for _, pod := range pods {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
	edit(func(rules []*crashRule) []*crashRule { return append(rules, rule) })
	return func() {
		edit(func(rules []*crashRule) []*crashRule {
			return slices.DeleteFunc(rules, func(other *crashRule) bool { return other == rule })
		})
	}
}

// Got matches the pods that were started with a value, in a variable or a file.
func Got(value string) func(Start) bool {
	return func(start Start) bool {
		return slices.Contains(slices.AppendSeq(slices.Collect(maps.Values(start.Env)), maps.Values(start.Files)), value)
	}
}

// crashRuleFor returns nil if an app runs well on what it was started with.
func (k *Kubelet) crashRuleFor(namespace string, start Start) *crashRule {
	k.mu.Lock()
	rules := k.crashRules[namespace]
	k.mu.Unlock()
	if i := slices.IndexFunc(rules, func(rule *crashRule) bool { return rule.when(start) }); i >= 0 {
		return rules[i]
	}
	return nil
}

// supervise crashes and restarts the containers of a Running pod, and returns
// false if it must be tried again.
func (k *Kubelet) supervise(ctx context.Context, pod *corev1.Pod) bool {
	k.mu.Lock()
	former := k.started[pod.UID]
	k.mu.Unlock()
	rule, container := k.crashRuleFor(pod.Namespace, former), pod.Status.ContainerStatuses[0]
	isTime := func(at time.Time) bool {
		if wait := time.Until(at); wait > 0 {
			k.queue.AddAfter(cache.MetaObjectToName(pod), wait)
			return false
		}
		return true
	}
	if running := container.State.Running; running != nil {
		return rule == nil || !isTime(running.StartedAt.Add(rule.readyFor)) || k.setStatus(ctx, pod, crashedStatus(pod)) == nil
	}
	backOff := min(firstBackOff<<min(container.RestartCount-1, 8), lastBackOff)
	if rule != nil && !isTime(container.LastTerminationState.Terminated.FinishedAt.Add(backOff)) {
		return true
	}
	start, err := resolve(ctx, k.client, pod)
	if err != nil {
		return false
	}
	k.record(pod, start, !maps.Equal(start.Env, former.Env) || !maps.Equal(start.Files, former.Files))
	if k.crashRuleFor(pod.Namespace, start).isAtOnce() {
		return k.setStatus(ctx, pod, crashedStatus(pod)) == nil
	}
	return k.setStatus(ctx, pod, restartedStatus(pod)) == nil
}
