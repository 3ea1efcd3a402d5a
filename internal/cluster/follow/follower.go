// Package follow works out which workloads follow what, from their own
// annotations and their namespace's. It makes no request and reads no clock.
package follow

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Follower is a workload that keyturn rolls.
type Follower struct {
	// Workload holds the pod template. For a Deployment that Rollouts refer to,
	// its Status covers them too, and they are in Rollouts.
	cluster.Workload
	Rollouts []cluster.Identity
	// Pods are those that run or will, by name.
	Pods []*cluster.Pod
	// Inputs are what it follows, and Mounted all that its containers read, by name.
	Inputs, Mounted []Input
	// Pause is nil unless an annotation keeps it from rolling.
	Pause *Pause
}

// Selection is who follows what in one namespace.
type Selection struct {
	// Followers are in the order of their kinds and names.
	Followers []*Follower
	// Problems are the annotations that cannot be obeyed.
	Problems []cluster.Problem
}

// Select reads the annotations of a namespace and of all that it holds.
func Select(inv *cluster.Inventory) Selection {
	s := selector{inv: inv}
	if inv.Namespace != nil {
		s.namespace = s.parse(inv.Namespace.Identity, inv.Namespace.Settings)
	}
	workloads := inv.SortedWorkloads()
	rollouts := s.rolloutsByDeployment(workloads)
	byUID := map[types.UID]*Follower{}
	for _, w := range workloads {
		switch {
		case w.Deleting || w.Status.WorkloadRef.Name != "":
		case !w.Rollable:
			s.refuse(w.Identity, w.Settings)
		default:
			if f := s.follower(w, rollouts[w.Key]); f != nil {
				s.Followers, byUID[w.UID] = append(s.Followers, f), f
				for _, rollout := range f.Rollouts {
					byUID[rollout.UID] = f
				}
			}
		}
	}
	for _, pod := range inv.SortedPods() {
		if pod.Finished || pod.Deleting {
			continue
		}
		s.refuse(pod.Identity, pod.Settings)
		for owner := range inv.Owners(pod.Identity) {
			if f := byUID[owner.UID]; f != nil {
				f.Pods = append(f.Pods, pod)
			}
		}
	}
	return s.Selection
}

type selector struct {
	Selection
	inv       *cluster.Inventory
	namespace settings
}

func (s *selector) complain(object cluster.Identity, reason cluster.Reason, format string, args ...any) {
	problem := cluster.Problem{Object: object, Reason: reason, Message: fmt.Sprintf(format, args...)}
	// The pods of one workload share a complaint.
	if reason != cluster.CannotFollow || !slices.Contains(s.Problems, problem) {
		s.Problems = append(s.Problems, problem)
	}
}

// follower returns nil if the workload follows nothing.
func (s *selector) follower(w *cluster.Workload, rollouts []*cluster.Workload) *Follower {
	own := s.parse(w.Identity, w.Settings)
	for _, rollout := range rollouts {
		own = own.with(s.parse(rollout.Identity, rollout.Settings))
	}
	inherited := s.namespace
	// Its owner's roll reaches it, and its own would be a second one.
	if owner := s.inv.Workloads[w.Owner]; owner != nil && owner.Rollable {
		inherited.follow = marks.NameList{}
	}
	if !own.asks && inherited.follow.IsEmpty() {
		return nil
	}
	f := &Follower{Workload: *w, Mounted: mounted(w.Template), Pause: own.with(inherited).pause}
	for _, rollout := range rollouts {
		f.join(rollout)
	}
	if f.Inputs = s.inputs(f, own, inherited); !own.asks && len(f.Inputs) == 0 {
		return nil
	}
	return f
}

// rolloutsByDeployment finds the Rollouts that take their template from a
// Deployment. One patch of that rolls both, so the two are one follower.
func (s *selector) rolloutsByDeployment(workloads []*cluster.Workload) map[cluster.Key][]*cluster.Workload {
	rollouts := map[cluster.Key][]*cluster.Workload{}
	for _, w := range workloads {
		ref := w.Status.WorkloadRef
		if ref.Name == "" || w.Deleting {
			continue
		}
		key := cluster.Key{Namespace: w.Namespace, Group: ref.Group, Kind: ref.Kind, Name: ref.Name}
		_, exists := slices.BinarySearchFunc(workloads, key, func(w *cluster.Workload, key cluster.Key) int { return w.Compare(key) })
		switch {
		case ref.GroupKind == refs.Deployment && exists:
			rollouts[key] = append(rollouts[key], w)
		case w.Settings.Follow != "" && s.inv.Lists(refs.Deployment):
			s.complain(w.Identity, cluster.CannotFollow, "its workloadRef names %s; keyturn rolls a Rollout through its own template, "+
				"or through a Deployment that exists", key)
		}
	}
	return rollouts
}

// join takes in the state of a Rollout that refers to the follower.
func (f *Follower) join(rollout *cluster.Workload) {
	f.Rollouts = append(f.Rollouts, rollout.Identity)
	theirs, ours := rollout.Status, &f.Status
	if theirs.WorkloadRef.ObservedGeneration < f.Generation {
		theirs.Health, theirs.Observed, theirs.AtStep = kinds.Progressing, false, false
	}
	if ours.Replicas == 0 {
		ours.Strategy = theirs.Strategy
	}
	if ours.Health == kinds.Healthy || theirs.Health == kinds.Failed {
		ours.Health = theirs.Health
	}
	ours.Observed, ours.AtStep, ours.Replicas = ours.Observed && theirs.Observed, ours.AtStep || theirs.AtStep, ours.Replicas+theirs.Replicas
}

// refuse reports keyturn.dev/follow on something that cannot be rolled.
func (s *selector) refuse(id cluster.Identity, settings cluster.Settings) {
	top := s.inv.Top(id)
	isPod := id.GroupKind() == refs.Pod
	switch owner := s.inv.Workloads[top.UID]; {
	case settings.Follow == "":
	case isPod && id.Owner != "" && (owner == nil || owner.Settings.Follow == ""):
		s.complain(top, cluster.CannotFollow, "%s is on the pod template, where it does nothing; put it on the workload's own metadata", marks.Follow)
	case id.Owner != "":
		// Controllers copy a workload's annotations to its revisions.
	case id.Group == refs.Job.Group:
		s.complain(id, cluster.CannotFollow, "a %s needs no roll, since each of its pods reads the current value; take %s off", id.Kind, marks.Follow)
	default:
		s.complain(id, cluster.CannotFollow, "a %s cannot be rolled, so %s does nothing here; run its pods from a Deployment, or take it off", id.Kind, marks.Follow)
	}
}
