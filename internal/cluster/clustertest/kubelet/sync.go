package kubelet

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const pullFailed = "ErrImagePull"

func (p *Pod) sync(ask func() App) {
	ask = sync.OnceValue(ask)
	switch {
	case !p.stops.IsZero():
		p.publish()
	case !p.scheduled:
		if p.scheduled = !p.runsInto(ask(), NoNode); p.scheduled {
			if p.due = p.synced; !p.Quick {
				p.due = p.synced.Add(setUp)
			}
		}
		p.publish()
	case !p.hasSandbox:
		if p.hasSandbox = !p.runsInto(ask(), NoVolume); p.hasSandbox {
			p.startContainers(ask)
			if p.starts == 0 {
				p.due = p.synced.Add(notice) // The sandbox's start causes a sync too.
			}
		}
	case p.reap(ask):
	default:
		if p.publish(); !p.Finished() {
			p.startContainers(ask)
		}
	}
}

// reap starts the containers that a probe has just ended, and reports whether there was one. The
// kubelet kills and starts in one sync, so the status never says terminated. It reckons the back-off
// from the exit before, the last that it has seen, so the first restarts come at once.
func (p *Pod) reap(ask func() App) (found bool) {
	for _, c := range p.containers {
		if c.run.hasEnded(p.synced) && c.run.awaitsReaping() {
			if c.run.reaped, found = true, true; p.restarts(c) && !p.backsOff(c, c.former) {
				p.start(c, ask)
			}
		}
	}
	return found
}

// runsInto reports whether an obstacle holds the pod up, and has it tried again when that ends.
func (p *Pod) runsInto(app App, obstacle Obstacle) bool {
	ends := p.created.Add(app.ObstacleFor)
	if p.obstacle = NoObstacle; app.Obstacle != obstacle || app.ObstacleFor > 0 && !p.synced.Before(ends) {
		return false
	}
	if p.obstacle = obstacle; app.ObstacleFor > 0 {
		p.retryFrom(ends)
	}
	return true
}

// retryFrom skips the retries before some time, since they would change nothing.
func (p *Pod) retryFrom(at time.Time) {
	if p.hasSandbox {
		at = p.synced.Add(max(1, (at.Sub(p.synced)+retry-1)/retry) * retry)
	}
	p.due = earliest(p.due, at)
}

// startContainers starts each that is not running, once those before it allow.
func (p *Pod) startContainers(ask func() App) {
	p.obstacle = NoObstacle
	initialized := p.isInitialized()
	for _, c := range p.containers {
		if c.run == nil || c.run.hasEnded(p.synced) && p.restarts(c) {
			if !p.backsOff(c, c.run) {
				p.start(c, ask)
			}
			if c.waiting != c.shown && c.waiting.Reason != "" {
				p.retryFrom(p.synced)
			}
		}
		if !initialized && c.role != Main && !c.letsNextStart(p.synced) {
			return
		}
	}
}

// backsOff reports whether it is too soon after a run's end to start a container again.
func (p *Pod) backsOff(c *container, ended *run) bool {
	if ended == nil {
		return false
	}
	until := c.crashes.until(ended.ends)
	if !p.synced.Before(until) {
		c.crashes.try(p.synced)
		return false
	}
	c.wait("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s", c.crashes.period, c.name))
	p.retryFrom(until)
	return true
}

func (p *Pod) start(c *container, ask func() App) {
	now := p.synced
	switch app := ask(); {
	case c.run == nil && p.runsInto(app, PullError):
		if now.Before(c.pulls.until(c.pulls.tried)) {
			c.wait("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", c.image))
		} else {
			c.wait(pullFailed, fmt.Sprintf("failed to pull and unpack image %q", c.image))
			c.pulls.try(now)
		}
		p.retryFrom(c.pulls.until(c.pulls.tried))
	case p.runsInto(app, NoVariable):
		c.wait("CreateContainerConfigError", "couldn't find a Secret or a key that a variable needs")
	case p.runsInto(app, ColdCache):
		c.wait("CreateContainerConfigError", "failed to sync secret cache: timed out waiting for the condition")
	default:
		started := &run{started: now, lag: notice}
		if started.behave(now, app.of(c.role)); c.run != nil {
			c.restarts++
		} else if p.Quick && app.In == Main && (started.ends.IsZero() || started.app.ExitCode == 0) {
			started.lag = 0
		}
		c.former, c.run, c.waiting = c.run, started, corev1.ContainerStateWaiting{}
		p.starts++
	}
}

func (c *container) wait(reason, message string) {
	c.waiting = corev1.ContainerStateWaiting{Reason: reason, Message: message}
}

// restarts reports whether a container that has ended is to start again.
func (p *Pod) restarts(c *container) bool {
	switch {
	case !p.stops.IsZero():
		return false
	case c.role == Sidecar:
		return true
	case c.role == Init || p.policy == corev1.RestartPolicyOnFailure:
		return c.run.app.ExitCode != 0 && p.policy != corev1.RestartPolicyNever
	}
	return p.policy != corev1.RestartPolicyNever
}

// letsNextStart reports whether the kubelet has seen an init container succeed, or a sidecar start.
func (c *container) letsNextStart(now time.Time) bool {
	if c.role == Sidecar {
		return c.run.isRunning(now) && c.run.seenStart && c.run.app.End != StartupKill
	}
	return c.run != nil && c.run.seenEnd && c.run.app.ExitCode == 0
}

func (p *Pod) isInitialized() bool {
	all := true
	for _, c := range p.containers {
		if c.role == Main {
			return all || c.run != nil
		}
		all = all && c.letsNextStart(p.synced)
	}
	return all
}
