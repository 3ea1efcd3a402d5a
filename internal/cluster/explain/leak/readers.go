package leak

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/decide/standing"
	"keyturn.dev/keyturn/internal/cluster/observe/follow"
	"keyturn.dev/keyturn/internal/cluster/observe/kinds"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Facts is what Readers goes by.
type Facts struct {
	Inventory *cluster.Inventory
	Original  *cluster.Object
	// Keys are those that matter in a copy. Nil is all. In the original each one does,
	// since any may have had the value inside it, as a URL does.
	Keys []string
	// Find, if set, makes any other key of a copy matter too, if it has a revoked value inside it.
	Find Finder
	// Copies has each that CopiesOf names, and nil for one that is gone or cannot be read.
	Copies    map[marks.Name]*cluster.Object
	Followers []*standing.Workload
	// Halt is that of the original's current value, or nil.
	Halt *standing.Halt
	// Past says how far a pod had come when the original was last written.
	Past func(*cluster.Pod) cluster.PodPast
}

// Reader is a pod that holds an earlier value or may, or a workload that gives its pods one.
type Reader struct {
	Object cluster.Key
	// Why it counts, and Advice on how to end that.
	Why, Advice string
	// Leaving means that it is on its way out by itself.
	Leaving bool
	// Dormant marks a workload that runs no pod now, such as a CronJob.
	Dormant bool
	// Stop is the halt that keeps its workload from the current value, or nil.
	Stop *standing.Halt
	// HoldsNone marks a workload that is here only for its Stop: it has failed on the current value, which some readers have.
	HoldsNone bool
}

// CopiesOf returns an object's copies, and the names in their form that a pod or a
// workload uses and that may be copies.
func CopiesOf(inv *cluster.Inventory, original marks.Name) (names []marks.Name) {
	for name := range inv.Mounted() {
		if stem, suffix, ok := copies.Split(name.Name); ok && inv.Objects[name] == nil && name.Kind == original.Kind && copies.Name(original.Name, suffix) == copies.Name(stem, suffix) {
			names = append(names, name)
		}
	}
	for _, meta := range inv.Select(func(m cluster.Meta) bool { return m.IsCopy() && m.Sibling(m.Source) == original }) {
		names = append(names, meta.ID())
	}
	slices.SortFunc(names, marks.Name.Compare)
	return names
}

// PodsNaming returns the unfinished pods whose containers read an object.
func PodsNaming(inv *cluster.Inventory, name marks.Name) []*cluster.Pod {
	return slices.DeleteFunc(inv.SortedPods(), func(pod *cluster.Pod) bool {
		return pod.Finished || !slices.ContainsFunc(pod.Template.Refs, func(ref cluster.Ref) bool { return ref.ID == name && !ref.Kubelet })
	})
}

// Readers returns all that hold an earlier value of an object. What cannot be known counts.
func Readers(f Facts) (readers []Reader) {
	followers := map[types.UID]*standing.Workload{}
	for _, a := range f.Followers {
		if a.Object(f.Original.ID()).ID.Name != "" {
			for _, id := range append([]cluster.Identity{a.Identity}, a.Rollouts...) {
				followers[id.UID] = a
			}
		}
	}
	hasPods, stop := map[types.UID]bool{}, f.Halt
	for _, pod := range f.Inventory.SortedPods() {
		var follower *standing.Workload
		for owner := range f.Inventory.Owners(pod.Identity) {
			if follower == nil {
				follower = followers[owner.UID]
			}
		}
		if why := f.why(pod, follower); why != "" && !pod.Finished {
			r := f.podReader(pod, follower, why)
			if follower != nil && (follower.Wait != nil && follower.Wait.Reason == cluster.Halted || follower.Object(f.Original.ID()).Behind) {
				r.Stop = stop
			}
			readers, hasPods[f.Inventory.Top(pod.Identity).UID] = append(readers, r), true
		}
	}
	for _, w := range f.Inventory.SortedWorkloads() {
		if w.Finished || w.Deleting || w.Idle || f.Inventory.Workloads[w.Owner] != nil && w.GroupKind() != refs.Job || hasPods[f.Inventory.Top(w.Identity).UID] {
			continue
		}
		if why := f.whyCopy(bound(w.Template)); why != "" {
			dormant := w.Rollable && w.Status.Replicas == 0 || !w.Rollable && (w.GroupKind() != refs.Job || w.Suspended)
			readers = append(readers, Reader{Object: w.Key, Why: "its template " + why, Advice: f.advice(w, followers[w.UID]), Dormant: dormant})
		} else if follower := followers[w.UID]; follower != nil && follower.UID == w.UID {
			readers = append(readers, f.wayBack(follower)...)
		}
	}
	if stop != nil && len(stop.Readers) > 0 {
		readers = append(readers, Reader{Object: stop.Where.Key, Stop: stop, HoldsNone: true})
	}
	return readers
}

// wayBack returns the workload if keyturn may yet roll it back to an earlier value.
func (f Facts) wayBack(a *standing.Workload) []Reader {
	template := a.Template
	template.Pins = a.WayBack
	why := f.whyCopy(bound(template))
	if why == "" {
		return nil
	}
	return []Reader{{
		Object: a.Key, Why: "if its roll fails, it is rolled back and " + why, Leaving: a.GoesOn(), Dormant: a.Status.Replicas == 0,
		Advice: "that ends once its pods have stayed Ready on the current value, through the soak and the watch",
	}}
}

// bound returns the references that a pod of the template gets.
func bound(template cluster.Template) []cluster.Ref {
	all := slices.Clone(template.Refs)
	for i, ref := range all {
		if pinned, isPinned := template.Pins.Copy(ref.ID); isPinned && !ref.Kubelet {
			all[i].ID = pinned
		}
	}
	return all
}

func (f Facts) matters(held *cluster.Object, key string) bool {
	return f.Keys == nil || slices.Contains(f.Keys, key) || f.Find != nil && f.Find.Holds(held.Data[key])
}

// whyCopy says which copy among some references has an earlier value, or returns "".
func (f Facts) whyCopy(all []cluster.Ref) string {
	for _, ref := range all {
		held, isCopy := f.Copies[ref.ID]
		switch {
		case !isCopy || ref.Kubelet:
		case held == nil:
			return fmt.Sprintf("names the copy %s, which is gone or cannot be read", ref.ID.Name)
		default:
			if keys := slices.DeleteFunc(held.DifferingKeys(f.Original), func(key string) bool { return !ref.Reads(key) || !f.matters(held, key) }); len(keys) > 0 {
				return fmt.Sprintf("reads an earlier %s from the copy %s", cluster.Abridge(keys), ref.ID.Name)
			}
		}
	}
	return ""
}

// why says why a pod counts, or returns "".
func (f Facts) why(pod *cluster.Pod, follower *standing.Workload) string {
	if why := f.whyCopy(pod.Template.Refs); why != "" {
		return "it " + why
	}
	name := f.Original.ID()
	var reading copies.Reading
	for _, ref := range pod.Template.Refs {
		if ref.ID == name {
			reading.Add(ref.Use)
		}
	}
	if follower != nil && !slices.ContainsFunc(follower.Mounted, func(i follow.Input) bool { return i.ID == name }) {
		reading.All = true // It follows what it reads through the API.
	}
	if !reading.All && len(reading.Keys) == 0 || pod.HasNoNode() {
		return ""
	}
	isRemoved := func(key string) bool { _, exists := f.Original.Data[key]; return !exists }
	if i := slices.IndexFunc(reading.RequiredKeys, isRemoved); i >= 0 && !pod.FirstStart().IsZero() {
		return fmt.Sprintf("it started on the key %s, which %s no longer has", reading.RequiredKeys[i], name)
	}
	changed, isFollowed := f.lastWrite(reading), follower != nil && !follower.IsNew && pod.Template.Pins[name] == ""
	if isFollowed {
		if why := whyFollower(pod, follower, name); why != "" {
			return why
		}
	}
	if isFollowed && vouchesFor(follower, pod, name, reading) {
		changed = cluster.Earliest(changed, follower.Object(name).Changed)
	} else if (reading.All || slices.ContainsFunc(reading.Keys, isRemoved)) && pod.Created.After(f.Original.Touched) && f.Past(pod) > cluster.NotCreated {
		return fmt.Sprintf("%s was written after it was created, in a way that leaves no time, such as by removing a key", name)
	}
	if pod.Created.Before(changed) || pod.Created.Equal(changed) && f.Past(pod) != cluster.NotCreated {
		return fmt.Sprintf("it was not created after %s was written, at %s", name, changed.Format(time.RFC3339))
	}
	return ""
}

// lastWrite returns a time by which what is read was in place.
func (f Facts) lastWrite(reading copies.Reading) (last time.Time) {
	keys := reading.Keys
	if reading.All {
		keys = slices.AppendSeq(slices.Clone(f.Keys), maps.Keys(f.Original.Data))
	}
	last = f.Original.Created
	for _, key := range keys {
		write, owned := f.Original.Writes[key]
		if _, exists := f.Original.Data[key]; !owned || !exists {
			write.Time = f.Original.Touched
		}
		last = cluster.Latest(last, write.Time)
	}
	return last
}

// vouchesFor reports whether a baseline knows what the pod started on, and so that
// a later write changed nothing for it. Between two looks the object may have held
// another value, and a pod of an older template may read other keys.
func vouchesFor(a *standing.Workload, pod *cluster.Pod, name marks.Name, reading copies.Reading) bool {
	return !pod.LastStarted.After(a.LastStart) && slices.ContainsFunc(a.Inputs, func(input follow.Input) bool {
		return input.ID == name && (input.All || !reading.All && !slices.ContainsFunc(reading.Keys, func(key string) bool { return !input.Reads(key) }))
	})
}

func whyFollower(pod *cluster.Pod, a *standing.Workload, name marks.Name) string {
	if o := a.Object(name); o.Cause == standing.Changed || o.Cause == standing.Appeared || o.Cause == standing.Reverted {
		return fmt.Sprintf("%s, and its workload has not been rolled", o)
	}
	if o := a.Object(name); pod.Created.Before(o.RolledAt) && !pod.Template.HasMark(o.LiveHash) {
		return "it is older than the roll for the last change to " + name.String()
	}
	return ""
}

func (f Facts) podReader(pod *cluster.Pod, follower *standing.Workload, why string) Reader {
	r := Reader{Object: pod.Key, Why: why}
	w := f.Inventory.Workloads[f.Inventory.Top(pod.Identity).UID]
	if job := f.Inventory.Workloads[pod.Owner]; job != nil && job.GroupKind() == refs.Job {
		w = job // Restarting what made a Job, such as a CronJob, replaces no pod.
	}
	switch {
	case pod.Deleting:
		r.Advice, r.Leaving = "it is terminating", true
	case w == nil:
		r.Advice = "delete it, or restart what made it"
	case follower != nil && follower.Need == "" && follower.Failure != "":
		r.Advice = fmt.Sprintf("the roll of %s failed: %s. Write a value that works, or mend the workload", follower.Key, follower.Failure)
		r.Leaving = w.Status.Health == kinds.Progressing // Its new pods may yet turn Ready.
	case w.Rollable && f.whyCopy(bound(w.Template)) == "" && (follower == nil || follower.Need == "") && w.Status.Health == kinds.Progressing && !w.IsManual():
		r.Advice, r.Leaving = w.String()+" is replacing its pods", true
	default:
		r.Advice = f.advice(w, follower)
	}
	return r
}

func (f Facts) advice(w *cluster.Workload, follower *standing.Workload) string {
	switch {
	case w.Suspended && w.GroupKind() == refs.Job:
		return fmt.Sprintf("%s is suspended, and would resume on that value; run `kubectl delete job -n %s %s`, and create it again if you need it", w.Key, w.Namespace, w.Name)
	case w.GroupKind() == refs.Job && w.Test != "":
		return fmt.Sprintf("%s is a check that keyturn runs; let it finish, or delete it", w.Key)
	case w.GroupKind() == refs.Job:
		return fmt.Sprintf("let %s finish, or delete it and apply it again with the current value", w.Key)
	case follower != nil && follower.Wait != nil:
		return fmt.Sprintf("the roll of %s waits: %s", follower.Key, follower.Wait.Message)
	case follower != nil && follower.Need != "":
		return fmt.Sprintf("the controller, or `kubectl keyturn sync`, rolls %s", follower.Key)
	case follower != nil && follower.Object(f.Original.ID()).Behind:
		return fmt.Sprintf("the pin of %s was undone; `kubectl keyturn retry` ends that", follower.Key)
	case f.whyCopy(bound(w.Template)) != "":
		return fmt.Sprintf("render %s with the current value, and apply it", w.Key)
	case w.IsManual() || w.Status.Health == kinds.Failed:
		return fmt.Sprintf("%s does not replace it, so delete it", w.Key)
	}
	return fmt.Sprintf("restart %s, as with `kubectl rollout restart`", w.Key)
}
