package fake

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// statusFields is ToUnstructured for what the kubelet sets, without the cost of reflection.
func statusFields(status corev1.PodStatus) fields {
	all := fields{"phase": string(status.Phase)}
	if status.StartTime != nil {
		all["startTime"] = timeField(*status.StartTime)
	}
	conditions := make([]any, len(status.Conditions))
	for i, c := range status.Conditions {
		conditions[i] = withText(fields{"type": string(c.Type), "status": string(c.Status), "lastTransitionTime": timeField(c.LastTransitionTime)}, "reason", c.Reason)
	}
	all["conditions"] = conditions
	for field, containers := range map[string][]corev1.ContainerStatus{"initContainerStatuses": status.InitContainerStatuses, "containerStatuses": status.ContainerStatuses} {
		var list []any
		for _, c := range containers {
			list = append(list, fields{
				"name": c.Name, "image": c.Image, "ready": c.Ready, "started": *c.Started, "restartCount": int64(c.RestartCount),
				"state": stateFields(c.State), "lastState": stateFields(c.LastTerminationState),
			})
		}
		if list != nil {
			all[field] = list
		}
	}
	return withText(all, "reason", status.Reason)
}

func stateFields(state corev1.ContainerState) fields {
	switch {
	case state.Running != nil:
		return fields{"running": fields{"startedAt": timeField(state.Running.StartedAt)}}
	case state.Waiting != nil:
		return fields{"waiting": withText(fields{"reason": state.Waiting.Reason}, "message", state.Waiting.Message)}
	case state.Terminated != nil:
		end := state.Terminated
		return fields{"terminated": fields{"reason": end.Reason, "exitCode": int64(end.ExitCode), "startedAt": timeField(end.StartedAt), "finishedAt": timeField(end.FinishedAt)}}
	}
	return fields{}
}

func timeField(at metav1.Time) any {
	if at.IsZero() {
		return nil
	}
	return at.Format(time.RFC3339)
}

func withText(to fields, field, text string) fields {
	if text != "" {
		to[field] = text
	}
	return to
}
