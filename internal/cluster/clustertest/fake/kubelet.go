package fake

import (
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Start is what a pod was given when it started.
type Start struct {
	Pod cluster.Key
	// Workload is the name of the one that it belongs to.
	Workload string
	// Values is by "NAME/key". A copy's values stand under its original's name.
	Values map[string]string
}

// PodState is what becomes of a pod.
type PodState string

// The values of PodState.
const (
	Ready PodState = ""
	// Stalled does not start, and shows no reason.
	Stalled       PodState = "Stalled"
	Crashing      PodState = PodState(cluster.CrashLoop)
	Misconfigured PodState = PodState(cluster.ConfigError)
	NoImage       PodState = PodState(cluster.ImagePull)
)

// runPod starts a pod that does not run, and has one that does crash if Kubelet says so now.
func (c *Cluster) runPod(pod *stored) {
	start, state := pod.holds, Ready
	if !pod.isReady() {
		start = c.resolve(pod)
	}
	switch {
	case start == nil:
		state = Misconfigured
	case c.Kubelet != nil:
		state = c.Kubelet(*start)
	}
	if state == Stalled || state == Ready && pod.isReady() || state != Ready && string(state) == string(pod.pod().Fault) {
		return
	}
	c.setState(pod, start, state)
}

func (c *Cluster) setState(pod *stored, start *Start, state PodState) {
	now := c.now.Format(time.RFC3339)
	container, conditions := fields{"state": fields{"waiting": fields{"reason": string(state)}}}, []any{}
	switch state {
	case Ready:
		container, conditions = fields{"state": fields{"running": fields{"startedAt": now}}}, []any{fields{"type": "Ready", "status": "True", "lastTransitionTime": now}}
	case Crashing:
		container["lastState"] = fields{"terminated": fields{"startedAt": now}}
	}
	pod = c.patch(pod, fields{"status": fields{"conditions": conditions, "containerStatuses": []any{container}}})
	if state == Ready || state == Crashing {
		if c.Starts, pod.holds = append(c.Starts, *start), start; pod.started == 0 {
			pod.started = c.version
		}
	}
}

// resolve returns nil if the pod lacks something that it requires.
func (c *Cluster) resolve(pod *stored) *Start {
	start := &Start{Pod: pod.pod().Key, Values: map[string]string{}}
	for owner := pod; owner != nil; {
		start.Workload = owner.GetName()
		references := owner.GetOwnerReferences()
		if owner = nil; len(references) > 0 {
			gk := refs.GroupKindOf(references[0].APIVersion, references[0].Kind)
			owner = c.objects[cluster.Key{Namespace: pod.GetNamespace(), Group: gk.Group, Kind: gk.Kind, Name: references[0].Name}]
		}
	}
	for _, ref := range pod.pod().Template.Refs {
		object := c.objectOf(c.objects[cluster.KeyOf(pod.GetNamespace(), ref.ID)])
		if object == nil {
			if !ref.Optional {
				return nil
			}
			continue
		}
		for _, key := range ref.Keys {
			if _, has := object.Data[key]; !has && !ref.Optional {
				return nil
			}
		}
		name := ref.ID.Name
		if stem, _, isCopy := copies.Split(name); isCopy {
			name = stem
		}
		for key, value := range object.Data {
			if ref.Reads(key) {
				start.Values[name+"/"+key] = string(value)
			}
		}
	}
	return start
}
