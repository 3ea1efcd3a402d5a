package harness

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
)

// life is one pod's on the node.
type life struct {
	// holds is what it last started on.
	holds atomic.Pointer[Start]

	mu sync.Mutex
	*kubelet.Pod
	last attempt
	// unwritten has the statuses that the API server has yet to get, so that a busy machine skips none.
	unwritten []corev1.PodStatus
	// recordsNext adds its next start to Starts, even on the same values.
	recordsNext bool
}

// stopsAtOnce keeps the tests short: only a pod that Behave has given an app takes time to stop.
func (l *life) stopsAtOnce() bool {
	app := l.last.app
	return l.Starts() == 0 || app == quick || app == runsToEnd
}

// attempt is what a pod would get and do if it started now.
type attempt struct {
	start Start
	app   kubelet.App
	// lacks says which Secret, ConfigMap or key is missing.
	lacks error
}

func (k *Kubelet) lifeOf(pod *corev1.Pod) *life {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.lives[pod.UID] == nil {
		l := &life{Pod: kubelet.NewPod(&pod.Spec, time.Now())}
		l.Quick, k.lives[pod.UID] = true, l
	}
	return k.lives[pod.UID]
}

func (k *Kubelet) attempt(ctx context.Context, pod *corev1.Pod, l *life) (a attempt) {
	isNew := l.Starts() == 0
	if isNew && (pod.Annotations[NeverReady] != "" || k.isStalled(pod.Namespace)) {
		return attempt{app: kubelet.StuckCreating}
	}
	switch a.start, a.lacks = resolve(ctx, k.client, pod); {
	case a.lacks == nil:
		a.app = k.appOf(pod, a.start)
	case isNew && errors.Is(a.lacks, errMount):
		a.app = kubelet.StuckCreating
	default:
		a.app = kubelet.Misconfigured
	}
	return a
}

// advance takes a pod as far as it has come by now, and returns false if it must be tried again.
func (k *Kubelet) advance(ctx context.Context, pod *corev1.Pod) bool {
	pods, l := k.client.CoreV1().Pods(pod.Namespace), k.lifeOf(pod)
	l.mu.Lock()
	defer l.mu.Unlock()
	if pod.DeletionTimestamp != nil {
		if l.Delete(time.Now()); l.stopsAtOnce() || l.Finished() && len(l.unwritten) == 0 {
			now := metav1.NewDeleteOptions(0)
			now.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
			return client.IgnoreNotFound(pods.Delete(ctx, pod.Name, *now)) == nil
		}
	}
	k.run(ctx, pod, l)
	if next := l.Next(); !next.IsZero() {
		k.queue.AddAfter(cache.MetaObjectToName(pod), time.Until(next))
	}
	if l.Scheduled() && pod.Spec.NodeName == "" {
		// That changes the pod, so its status is written next time.
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{}) == nil
	}
	if len(l.unwritten) > 0 && k.writeStatus(ctx, pod, l) == nil {
		l.unwritten = l.unwritten[1:]
	}
	return len(l.unwritten) == 0 && !l.Blocked()
}

// run tells a pod of what has changed around it, and runs its syncs that are due.
func (k *Kubelet) run(ctx context.Context, pod *corev1.Pod, l *life) {
	now, starts, former := time.Now(), l.Starts(), l.holds.Load()
	try := sync.OnceValue(func() attempt { return k.attempt(ctx, pod, l) })
	before := l.last.app
	if l.Blocked() {
		lacked := l.last.lacks
		if l.last = try(); lacked != nil && l.last.lacks != nil && lacked.Error() != l.last.lacks.Error() {
			l.unwritten = append(l.unwritten, l.Status()) // Only its message changes.
		}
	} else if former != nil {
		l.last.app = k.appOf(pod, *former)
	}
	if l.last.app != before {
		l.Become(now, l.last.app)
	}
	for at := l.Next(); !at.IsZero() && !at.After(now); at = l.Next() {
		l.Advance(at, func() kubelet.App {
			l.last = try()
			return l.last.app
		})
		l.unwritten = append(l.unwritten, l.Status())
	}
	if l.Starts() == starts {
		return
	}
	start := l.last.start
	if former == nil || l.recordsNext || !maps.Equal(start.Env, former.Env) || !maps.Equal(start.Files, former.Files) {
		k.mu.Lock()
		k.starts[pod.Namespace] = append(k.starts[pod.Namespace], start)
		k.mu.Unlock()
	}
	l.recordsNext = false
	l.holds.Store(&start)
}

func (k *Kubelet) writeStatus(ctx context.Context, pod *corev1.Pod, l *life) error {
	updated := pod.DeepCopy()
	l.unwritten[0].DeepCopyInto(&updated.Status)
	updated.Status.QOSClass = pod.Status.QOSClass
	if start := l.holds.Load(); start != nil {
		k.ruleFor(pod.Namespace, *start).backdate(updated.Status.ContainerStatuses)
	}
	for _, container := range slices.Concat(updated.Status.InitContainerStatuses, updated.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason == "CreateContainerConfigError" && l.last.lacks != nil {
			waiting.Message = l.last.lacks.Error()
		}
	}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}
