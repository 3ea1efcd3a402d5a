package kubelet

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// publish makes the status say how things stand.
func (p *Pod) publish() {
	now := p.synced
	if !p.scheduled && p.stops.IsZero() {
		p.status.Conditions = []corev1.PodCondition{p.condition(now, corev1.PodScheduled, false, corev1.PodReasonUnschedulable)}
		return
	}
	status, ready := corev1.PodStatus{StartTime: p.status.StartTime}, true
	if status.StartTime == nil {
		status.StartTime = new(stamp(now))
	}
	for _, c := range p.containers {
		one := p.containerStatus(c)
		if ready = ready && one.Ready; c.role == Main {
			status.ContainerStatuses = append(status.ContainerStatuses, one)
		} else {
			status.InitContainerStatuses = append(status.InitContainerStatuses, one)
		}
	}
	whyNot := "ContainersNotReady"
	switch status.Phase = p.phase(); status.Phase {
	case corev1.PodSucceeded:
		whyNot = "PodCompleted"
	case corev1.PodFailed:
		whyNot = "PodFailed"
	}
	if p.evicted {
		status.Reason = "Evicted"
	}
	status.Conditions = []corev1.PodCondition{
		p.condition(now, corev1.PodReadyToStartContainers, p.hasSandbox && p.stops.IsZero(), ""),
		p.condition(now, corev1.PodInitialized, p.isInitialized(), "ContainersNotInitialized"),
		p.condition(now, corev1.PodReady, ready, whyNot),
		p.condition(now, corev1.ContainersReady, ready, whyNot),
		p.condition(now, corev1.PodScheduled, true, ""),
	}
	p.status = status
}

func (p *Pod) containerStatus(c *container) corev1.ContainerStatus {
	now := p.synced
	status := corev1.ContainerStatus{Name: c.name, Image: c.image, RestartCount: c.restarts, Started: new(false)}
	status.LastTerminationState.Terminated = c.former.terminated()
	if c.shown = c.waiting; c.run != nil {
		if !c.run.seenEnd && c.run.hasEnded(now) && c.run.passedProbe() {
			p.due = earliest(p.due, now.Add(notice)) // The probe fails now, which causes one more sync.
		}
		c.run.seenStart, c.run.seenEnd = true, c.run.hasEnded(now)
	}
	switch {
	case c.run.isRunning(now):
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: stamp(c.run.started)}
		ready := c.run.readyAt()
		status.Ready = c.role != Init && !ready.IsZero() && !now.Before(ready) && !now.Before(p.unreadyUntil)
		*status.Started = c.run.app.End != StartupKill
	case c.run == nil && !p.stops.IsZero():
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown", ExitCode: 137}
	case c.waiting.Reason != "" && p.stops.IsZero():
		status.State.Waiting, status.LastTerminationState.Terminated = new(c.waiting), c.run.terminated()
	case c.run != nil:
		status.State.Terminated = c.run.terminated()
		status.Ready = c.role == Init && c.run.app.ExitCode == 0
	case p.containers[0].role != Main:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
	default:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	return status
}

func (r *run) terminated() *corev1.ContainerStateTerminated {
	if r == nil {
		return nil
	}
	reason := "Error"
	if r.app.End == OOMKill {
		reason = "OOMKilled"
	} else if r.app.ExitCode == 0 {
		reason = "Completed"
	}
	return &corev1.ContainerStateTerminated{Reason: reason, ExitCode: r.app.ExitCode, StartedAt: stamp(r.started), FinishedAt: stamp(r.ends)}
}

func (p *Pod) phase() corev1.PodPhase {
	var pending, running, failed bool
	for _, c := range p.containers {
		isOver := c.run.hasEnded(p.synced) && !p.restarts(c)
		switch {
		case c.role == Init && isOver && c.run.app.ExitCode != 0:
			return corev1.PodFailed
		case c.role != Main:
		case c.run == nil:
			pending = true
		case isOver:
			failed = failed || c.run.app.ExitCode != 0
		default:
			running = true
		}
	}
	switch {
	case pending && p.stops.IsZero():
		return corev1.PodPending
	case running:
		return corev1.PodRunning
	case pending || failed || p.evicted:
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

// condition keeps the time of one whose status is the same.
func (p *Pod) condition(now time.Time, name corev1.PodConditionType, holds bool, whyNot string) corev1.PodCondition {
	condition := corev1.PodCondition{Type: name, Status: corev1.ConditionTrue, LastTransitionTime: stamp(now)}
	if !holds {
		condition.Status, condition.Reason = corev1.ConditionFalse, whyNot
	}
	for _, former := range p.status.Conditions {
		if former.Type == name && former.Status == condition.Status {
			condition.LastTransitionTime = former.LastTransitionTime
		}
	}
	return condition
}

// stamp rounds down to the second, as the API does.
func stamp(at time.Time) metav1.Time { return metav1.NewTime(at.Truncate(time.Second)) }
