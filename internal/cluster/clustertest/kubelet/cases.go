package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Case is one pod that was recorded on a real node. e2e/node has its spec.
type Case struct {
	Name string
	App  App
	// Length is how long it was watched once it had begun. If Deleted, it was then deleted, and watched until it had gone.
	Length  time.Duration
	Deleted bool
}

// Cases are all that have a Recording. A key that is missing is added after 30 s.
var Cases = []Case{
	{Name: "healthy", App: Works, Length: 10 * time.Second, Deleted: true},
	{Name: "slow-stop", App: SlowStop(20 * time.Second), Length: 10 * time.Second, Deleted: true},
	{Name: "exits", App: Exits(2 * time.Second), Length: 130 * time.Second},
	{Name: "exits-with-no-probe", App: ExitsWithNoProbe(8 * time.Second), Length: 100 * time.Second},
	{Name: "ready-then-exits", App: ReadyThenExits(10 * time.Second), Length: 100 * time.Second},
	{Name: "never-ready", App: NeverReady, Length: 20 * time.Second},
	{Name: "liveness-143", App: KilledByLiveness(10*time.Second, 143), Length: 70 * time.Second},
	{Name: "liveness-0", App: KilledByLiveness(10*time.Second, 0), Length: 50 * time.Second},
	{Name: "startup-137", App: KilledByStartupProbe(14*time.Second, 137), Length: 50 * time.Second},
	{Name: "init-exits", App: Exits(2 * time.Second).Inside(Init), Length: 70 * time.Second},
	{Name: "sidecar-exits", App: Exits(2 * time.Second).Inside(Sidecar), Length: 70 * time.Second},
	{Name: "oom", App: OOMKilled(8 * time.Second), Length: 60 * time.Second},
	{Name: "no-key-in-env", App: App{Obstacle: NoVariable, ObstacleFor: 30 * time.Second}, Length: 50 * time.Second},
	{Name: "no-key-in-volume", App: App{Obstacle: NoVolume, ObstacleFor: 30 * time.Second}, Length: 55 * time.Second},
	{Name: "no-image", App: NoImage, Length: 70 * time.Second},
	{Name: "unschedulable", App: Unschedulable, Length: 10 * time.Second},
}

// Begins reports whether a pod has come to where the case's time counts from. That is
// its sandbox, which takes an emulated node a while, unless the case keeps it from one.
func (c Case) Begins(pod *corev1.Pod) bool {
	return c.App.Obstacle == NoNode || c.App.Obstacle == NoVolume || holds(pod, corev1.PodReadyToStartContainers)
}

// Play returns what a Pod reports in the case, and for some minutes more.
func (c Case) Play(spec corev1.PodSpec) (played Recording) {
	p, end := NewPod(&spec, Created), Created.Add(c.Length+lastBackOff)
	for now := Created; !now.IsZero() && now.Before(end); now = p.Next() {
		if p.Advance(now, func() App { return c.App }); c.Deleted && p.Next().IsZero() {
			p.Delete(Created.Add(setUp + notice + c.Length))
		}
		played = append(played, Moment{now.Sub(Created), &corev1.Pod{Spec: spec, Status: p.Status()}})
	}
	return played
}

// IsReady reports whether a pod is.
func IsReady(pod *corev1.Pod) bool { return holds(pod, corev1.PodReady) }

func holds(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition && c.Status == corev1.ConditionTrue })
}
