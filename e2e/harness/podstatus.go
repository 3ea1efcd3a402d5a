package harness

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func startedStatus(pod *corev1.Pod) corev1.PodStatus {
	now := metav1.Now()
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways || pod.Annotations[KeepRunning] != "" {
		return podStatus(pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}})
	}
	return podStatus(pod, corev1.PodSucceeded, corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now},
	})
}

func waitingStatus(pod *corev1.Pod, reason error) corev1.PodStatus {
	return podStatus(pod, corev1.PodPending, corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: reason.Error()},
	})
}

// restartedStatus is that of a Running pod whose containers have started again.
func restartedStatus(pod *corev1.Pod) corev1.PodStatus {
	return afterExit(pod, startedStatus(pod))
}

// crashedStatus is that of a pod whose containers have been restarted, have
// exited once more, and wait for their next try. Its phase stays Running.
func crashedStatus(pod *corev1.Pod) corev1.PodStatus {
	return afterExit(pod, podStatus(pod, corev1.PodRunning, corev1.ContainerState{
		Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off restarting failed container"},
	}))
}

// afterExit adds a restart to a status, and keeps the times that one leaves alone.
func afterExit(pod *corev1.Pod, status corev1.PodStatus) corev1.PodStatus {
	now := metav1.Now()
	status.StartTime = cmp.Or(pod.Status.StartTime, status.StartTime)
	for i, condition := range status.Conditions {
		for _, former := range pod.Status.Conditions {
			if former.Type == condition.Type && former.Status == condition.Status {
				status.Conditions[i] = former
			}
		}
	}
	for i := range status.ContainerStatuses {
		var former corev1.ContainerStatus
		if i < len(pod.Status.ContainerStatuses) {
			former = pod.Status.ContainerStatuses[i]
		}
		container := &status.ContainerStatuses[i]
		container.RestartCount = former.RestartCount + 1
		container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "Error", ExitCode: 1, StartedAt: now, FinishedAt: now}
		switch {
		case container.State.Running == nil:
		case former.State.Running != nil:
			container.LastTerminationState.Terminated.StartedAt = former.State.Running.StartedAt
		default:
			container.LastTerminationState = former.LastTerminationState
		}
	}
	return status
}

func waitingMessage(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		if container.State.Waiting != nil {
			return container.State.Waiting.Message
		}
	}
	return ""
}

func podStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
	now := metav1.Now()
	running := state.Running != nil
	ready := corev1.ConditionFalse
	if running {
		ready = corev1.ConditionTrue
	}
	status := corev1.PodStatus{Phase: phase, StartTime: &now, QOSClass: pod.Status.QOSClass, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: running, Started: &running, State: state})
	}
	return status
}
