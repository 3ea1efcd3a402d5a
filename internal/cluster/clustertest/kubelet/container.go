package kubelet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// container is what the runtime and the kubelet know of one, which is ahead of the pod's status.
type container struct {
	name, image string
	role        Role
	// run is nil until the first start, and former until the second.
	run, former *run
	restarts    int32
	// waiting is why the last attempt to start it failed, and shown is what the status says of that.
	waiting, shown corev1.ContainerStateWaiting
	crashes, pulls backOff
}

// run is one life of a container.
type run struct {
	app App
	// ends is zero if nothing will end it.
	started, ends time.Time
	// killed means that its end no longer depends on the app.
	killed bool
	// reaped means that the kubelet has acted on the probe that ended it.
	reaped bool
	// lag is how long the kubelet takes to notice its start or its end.
	lag                time.Duration
	seenStart, seenEnd bool
}

// behave has it act as an app from now on.
func (r *run) behave(now time.Time, app App) {
	if r.app, r.ends = app, (time.Time{}); app.End != RunsOn {
		r.ends = latest(now, r.started.Add(app.EndAfter))
	}
}

func (r *run) kill(at time.Time, end End, code int32) {
	r.app.End, r.app.ExitCode, r.ends, r.killed = end, code, at, true
}

func (r *run) isRunning(now time.Time) bool {
	return r != nil && (r.ends.IsZero() || now.Before(r.ends))
}

func (r *run) hasEnded(now time.Time) bool { return r != nil && !r.isRunning(now) }

func (r *run) awaitsReaping() bool {
	return !r.reaped && (r.app.End == LivenessKill || r.app.End == StartupKill)
}

// passedProbe reports whether its readiness probe passed before it ended.
func (r *run) passedProbe() bool {
	return !r.app.NoProbe && !r.readyAt().IsZero() && r.isRunning(r.readyAt())
}

// readyAt is zero if it never is.
func (r *run) readyAt() time.Time {
	switch {
	case r.app.End == StartupKill:
	case r.app.NoProbe:
		return r.started
	case !r.app.NeverReady:
		return r.started.Add(r.app.readyAfter())
	}
	return time.Time{}
}

// next returns when it gives the kubelet cause to sync, or zero.
func (r *run) next(synced time.Time) (at time.Time) {
	if r == nil || r.seenEnd {
		return at
	}
	if !r.seenStart {
		at = r.started.Add(r.lag)
	}
	if ready := r.readyAt(); ready.After(synced) && r.isRunning(ready) {
		at = earliest(at, ready)
	}
	if r.awaitsReaping() {
		at = earliest(at, r.ends)
	} else if !r.ends.IsZero() {
		at = earliest(at, r.ends.Add(r.lag))
	}
	return at
}

// backOff is the kubelet's: none at first, and then 10 s, doubling up to five minutes.
type backOff struct {
	period time.Duration
	tried  time.Time
}

// until returns when what failed at some time may be tried again.
func (b *backOff) until(failed time.Time) time.Time {
	if failed.Sub(b.tried) > backOffReset {
		b.period = 0
	}
	return failed.Add(b.period)
}

func (b *backOff) try(now time.Time) {
	b.period, b.tried = min(max(2*b.period, firstBackOff), lastBackOff), now
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
