// Package kubelet gives a pod's status over time, as a real kubelet reports it.
// It has no clock and makes no request, so both stand-ins for the kubelet use it.
//
// Like the real one it works in syncs. Each publishes the status and only then
// starts containers, so the reason why one cannot start shows a sync late.
package kubelet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// setUp is from a pod's creation to the start of its first container.
	setUp = time.Second
	// notice is how long a container's start or exit takes to cause a sync.
	notice = time.Second
	// retry follows a sync that failed. The real one is random, from 10 to 15 s.
	retry      = 12 * time.Second
	firstProbe = 2 * time.Second
	quickStop  = time.Second

	firstBackOff, lastBackOff, backOffReset = 10 * time.Second, 5 * time.Minute, 10 * time.Minute
)

// Pod is one pod on a node. Times that are given to it must not go back.
type Pod struct {
	// Quick, set before the first Advance, takes no time over each container's first start.
	Quick bool

	policy     corev1.RestartPolicy
	containers []*container
	created    time.Time
	status     corev1.PodStatus
	starts     int

	// synced is the time of the last sync, and due that of one that no container's run will cause.
	synced, due time.Time
	// obstacle is what the last sync ran into.
	obstacle              Obstacle
	scheduled, hasSandbox bool
	unreadyUntil          time.Time
	// stops is when the containers of a deleted or evicted pod have ended.
	stops         time.Time
	evicted, lost bool
	// resumed is when its node came back.
	resumed time.Time
}

// NewPod returns one that has just been created.
func NewPod(spec *corev1.PodSpec, created time.Time) *Pod {
	p := &Pod{policy: spec.RestartPolicy, created: created, due: created, status: corev1.PodStatus{Phase: corev1.PodPending}}
	for i, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		role := Init
		if i >= len(spec.InitContainers) {
			role = Main
		} else if c.RestartPolicy != nil {
			role = Sidecar
		}
		p.containers = append(p.containers, &container{name: c.Name, image: c.Image, role: role})
	}
	return p
}

// Advance runs the syncs that are due by now, and reports whether there was one.
// Each attempt to start a container calls ask, for what the app would do on the
// values that are there then.
func (p *Pod) Advance(now time.Time, ask func() App) (synced bool) {
	for at := p.Next(); !at.IsZero() && !at.After(now); at = p.Next() {
		p.synced, p.due, synced = at, time.Time{}, true
		p.sync(ask)
	}
	return synced
}

// Next returns the time of the next sync, or zero if there will be none unless
// something is done to the pod. The status changes at no other time.
func (p *Pod) Next() time.Time {
	if p.lost || p.Finished() {
		return time.Time{}
	}
	at := p.stops
	if at.IsZero() {
		if at = p.due; p.unreadyUntil.After(p.synced) {
			at = earliest(at, p.unreadyUntil)
		}
		for _, c := range p.containers {
			at = earliest(at, c.run.next(p.synced))
		}
	}
	if at.IsZero() {
		return at
	}
	return latest(at, latest(p.synced, p.resumed))
}

// Status returns what was last published. The caller must not change it.
func (p *Pod) Status() corev1.PodStatus { return p.status }

// Starts counts those of all its containers so far.
func (p *Pod) Starts() int { return p.starts }

// ReadySince is zero unless its status says that it is Ready.
func (p *Pod) ReadySince() time.Time {
	for _, condition := range p.status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// Scheduled reports whether it has a node. One that has none is deleted at once.
func (p *Pod) Scheduled() bool { return p.scheduled }

// Blocked reports whether it waits for an Obstacle to go. Tell it of that with Become.
func (p *Pod) Blocked() bool { return p.obstacle != NoObstacle }

// Failing reports whether a container has been restarted, or its image could not be pulled.
func (p *Pod) Failing() bool {
	return slices.ContainsFunc(p.containers, func(c *container) bool { return c.restarts > 0 || c.shown.Reason == pullFailed })
}

// Finished reports whether its phase is Succeeded or Failed. A deleted pod can then go.
func (p *Pod) Finished() bool {
	return p.status.Phase == corev1.PodSucceeded || p.status.Phase == corev1.PodFailed
}
