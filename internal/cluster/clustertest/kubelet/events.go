package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Become changes what the running containers do, as an outage of their database
// would. One that has already run for longer than EndAfter ends now. A Blocked
// pod is tried again.
func (p *Pod) Become(now time.Time, app App) {
	if p.Blocked() {
		p.retryFrom(now)
	}
	for _, c := range p.containers {
		if c.run.isRunning(now) && !c.run.killed && c.run.app != app.of(c.role) {
			c.run.behave(now, app.of(c.role))
			p.due = earliest(p.due, now)
		}
	}
}

// Kill ends its main containers once, with an Exit or an OOMKill, and reports whether any was running.
func (p *Pod) Kill(now time.Time, end End) (killed bool) {
	code := int32(1)
	if end == OOMKill {
		code = 137
	}
	for _, c := range p.containers {
		if c.role == Main && c.run.isRunning(now) {
			c.run.kill(now, end, code)
			killed = true
		}
	}
	return killed
}

// Unready has it fail its readiness probe for a while.
func (p *Pod) Unready(now time.Time, period time.Duration) {
	p.unreadyUntil, p.due = now.Add(period), earliest(p.due, now)
}

// Delete stops its containers. It is Finished once they have ended.
func (p *Pod) Delete(now time.Time) {
	if !p.stops.IsZero() {
		return
	}
	p.stops = now.Add(quickStop)
	for _, c := range p.containers {
		if !c.run.isRunning(now) {
			continue
		}
		code := int32(0)
		if c.run.app.StopsIn > 0 {
			code = 137
		}
		c.run.kill(now.Add(cmp.Or(c.run.app.StopsIn, quickStop)), Exit, code)
		p.stops = latest(p.stops, c.run.ends)
	}
}

// Evict is what a kubelet does when its node runs short. The pod stays, and is Failed.
func (p *Pod) Evict(now time.Time) {
	p.evicted = true
	p.Delete(now)
}

// LoseNode turns Ready to False, as the node's controller does. Nothing else
// changes until FindNode: its containers stay running, and a deleted pod stays.
func (p *Pod) LoseNode(now time.Time) {
	p.lost, p.status.Conditions = true, slices.Clone(p.status.Conditions)
	for i, condition := range p.status.Conditions {
		if condition.Type == corev1.PodReady {
			p.status.Conditions[i] = p.condition(now, corev1.PodReady, false, condition.Reason)
		}
	}
}

// FindNode has its kubelet report again.
func (p *Pod) FindNode(now time.Time) { p.lost, p.resumed, p.due = false, now, now }
