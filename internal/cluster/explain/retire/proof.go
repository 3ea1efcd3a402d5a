package retire

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/decide/schedule"
	"keyturn.dev/keyturn/internal/cluster/decide/standing"
	"keyturn.dev/keyturn/internal/cluster/explain/leak"
	"keyturn.dev/keyturn/internal/cluster/observe/follow"
	"keyturn.dev/keyturn/internal/cluster/observe/kinds"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Trial is how the pods of one namespace fare on the new value.
type Trial struct {
	Inventory *cluster.Inventory
	Followers []*standing.Workload
	Policy    schedule.Policy
	Now       time.Time
}

// Prove returns the workloads whose pods, among some, have yet to show that the new value works. All
// of them must be Ready, and one must have stayed so through the soak and the watch: a workload that
// scales up may always have a young pod. isProved means that some workload has shown it.
func (t Trial) Prove(pods []*cluster.Pod) (unproved []Obstacle, isProved bool) {
	var owners []cluster.Identity
	byOwner := map[types.UID][]*cluster.Pod{}
	for _, pod := range pods {
		if pod.Finished || pod.Deleting {
			continue
		}
		top := t.Inventory.Top(pod.Identity)
		if byOwner[top.UID] == nil {
			owners = append(owners, top)
		}
		byOwner[top.UID] = append(byOwner[top.UID], pod)
	}
	for _, owner := range owners {
		switch obstacle := t.prove(owner.Key, byOwner[owner.UID]); {
		case obstacle == nil:
			isProved = true
		case !byOwner[owner.UID][0].RunsToEnd: // Jobs come and go, and none need last.
			unproved = append(unproved, *obstacle)
		}
	}
	return unproved, isProved
}

func (t Trial) prove(owner cluster.Key, pods []*cluster.Pod) *Obstacle {
	var first time.Time
	for _, pod := range pods {
		switch since, trouble := pod.WellSince(t.Now); {
		case trouble == "":
			first = cluster.Earliest(first, since)
		case !pod.HasNoNode() || !slices.ContainsFunc(pods, func(other *cluster.Pod) bool { return other.Ready() }):
			return &Obstacle{
				Object: owner, Why: fmt.Sprintf("its pod %s has the current value, and %s", pod.Name, trouble),
				Advice: "if that lasts, write a value that works, or mend the workload",
			}
		}
	}
	soak := t.Policy.Soak
	if w := t.followerOf(pods[0]); w != nil {
		soak = t.Policy.SoakOf(w.Follower)
	}
	if until := first.Add(soak + t.Policy.Watch); t.Now.Before(until) {
		return &Obstacle{
			Object: owner, Why: "it is Ready on the current value, and is watched until " + cluster.Stamp(until),
			Advice: "run wait again, or give it a longer --timeout", Until: until,
		}
	}
	return nil
}

func (t Trial) followerOf(pod *cluster.Pod) *standing.Workload {
	if i := slices.IndexFunc(t.Followers, func(w *standing.Workload) bool { return slices.Contains(w.Pods, pod) }); i >= 0 {
		return t.Followers[i]
	}
	return nil
}

// Readers returns the pods that read a Rotated key: in the object, in a copy, or through the API.
func (s *Subject) Readers(inv *cluster.Inventory) []*cluster.Pod {
	reads, follows := s.readBy(append(leak.CopiesOf(inv, s.Original.ID()), s.Original.ID())), map[types.UID]bool{}
	for _, w := range s.Followers {
		isSubject := func(input follow.Input) bool { return input.ID == s.Original.ID() }
		for _, pod := range w.Pods {
			follows[pod.UID] = slices.ContainsFunc(w.Inputs, isSubject) && !slices.ContainsFunc(w.Mounted, isSubject)
		}
	}
	return slices.DeleteFunc(inv.SortedPods(), func(pod *cluster.Pod) bool { return !reads(pod.Template) && !follows[pod.UID] })
}

// OtherReaders returns the pods that read a key of the object beside the Rotated ones.
func (s *Subject) OtherReaders(inv *cluster.Inventory) []*cluster.Pod {
	names, rotated := append(leak.CopiesOf(inv, s.Original.ID()), s.Original.ID()), s.Rotated()
	others := slices.DeleteFunc(slices.Collect(maps.Keys(s.Original.Data)), func(key string) bool { return slices.Contains(rotated, key) })
	return slices.DeleteFunc(inv.SortedPods(), func(pod *cluster.Pod) bool {
		return pod.Finished || !slices.ContainsFunc(pod.Template.Refs, func(ref cluster.Ref) bool {
			return slices.Contains(names, ref.ID) && slices.ContainsFunc(others, ref.Reads)
		})
	})
}

// readBy returns whether a template reads a Rotated key under one of some names. For keys that were removed, any key will do.
func (s *Subject) readBy(names []marks.Name) func(cluster.Template) bool {
	keys := slices.DeleteFunc(slices.Clone(s.Rotated()), func(key string) bool { _, exists := s.Original.Data[key]; return !exists })
	return func(template cluster.Template) bool {
		return slices.ContainsFunc(template.Refs, func(ref cluster.Ref) bool {
			return slices.Contains(names, ref.ID) && (len(keys) == 0 || slices.ContainsFunc(keys, ref.Reads))
		})
	}
}

// Podless returns the readers that should have a pod and have none, as between two pods or under a quota.
func (s *Subject) Podless(inv *cluster.Inventory) (unproved []Obstacle) {
	reads, hasPods := s.readBy(append(leak.CopiesOf(inv, s.Original.ID()), s.Original.ID())), map[types.UID]bool{}
	for _, pod := range inv.Pods {
		for owner := range inv.Owners(pod.Identity) {
			hasPods[owner.UID] = hasPods[owner.UID] || !pod.Finished && !pod.Deleting
		}
	}
	for _, w := range inv.SortedWorkloads() {
		if w.Rollable && w.Status.Replicas > 0 && w.Status.Health != kinds.Healthy && !w.Deleting && !hasPods[w.UID] && reads(w.Template) {
			unproved = append(unproved, Obstacle{Object: w.Key, Why: "it has no pod on the current value", Advice: "if that lasts, `kubectl describe` of it says why"})
		}
	}
	return unproved
}

// HasServedAJob reports whether one has completed on the current value, which is all the proof that a CronJob can give.
func (s *Subject) HasServedAJob(inv *cluster.Inventory) bool {
	name, since := s.Original.ID(), s.Since()
	readsOriginal, readsCopy := s.readBy([]marks.Name{name}), s.readBy([]marks.Name{s.Original.Sibling(s.Original.Current)})
	return slices.ContainsFunc(inv.SortedWorkloads(), func(w *cluster.Workload) bool {
		return w.Job.IsComplete() && (readsCopy(w.Template) || readsOriginal(w.Template) && w.Template.Pins[name] == "" && w.Created.After(since))
	})
}

// StartsPods reports whether a workload that runs no pod now will start one with nobody's help.
func StartsPods(w *cluster.Workload) bool {
	if w.Rollable {
		return w.Status.Replicas > 0
	}
	return w.Group == refs.Job.Group && !w.Suspended
}
