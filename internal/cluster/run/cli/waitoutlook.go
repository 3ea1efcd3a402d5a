package cli

import (
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/act/api"
	"keyturn.dev/keyturn/internal/cluster/act/rotate"
	"keyturn.dev/keyturn/internal/cluster/decide/standing"
	"keyturn.dev/keyturn/internal/cluster/explain/leak"
	"keyturn.dev/keyturn/internal/cluster/explain/retire"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// hindrance is a Place, as wait has found it.
type hindrance struct {
	Place
	// who is the workload that it stands for.
	who cluster.Key
	// lasts means that waiting is not likely to end it.
	lasts bool
	// until is when it ends if nothing fails, or zero if that is not known.
	until time.Time
	// isCheck means one of the Jobs that keyturn runs, which come and go.
	isCheck bool
}

func (h hindrance) blocks() bool { return h.Result != Dormant }

// outlook is what one look has found.
type outlook struct {
	inventories []*cluster.Inventory
	pods        map[cluster.Key]*cluster.Pod
	workloads   map[cluster.Key]*cluster.Workload
	// owners has the workload of each pod.
	owners map[cluster.Key]cluster.Key
	// ofChecks has the Jobs that keyturn runs, and their pods.
	ofChecks map[cluster.Key]bool
	// listed has all that is found, and says whether it blocks.
	listed map[cluster.Key]bool
	// plans has those of the namespaces that needed one.
	plans map[string]*rotate.Plan
	// home is the subject that the others must agree with, or nil if none could be read.
	home     *subject
	subjects []*subject
	found    []hindrance
	halt     *standing.Halt
	// checks has the problems of the subjects' checks.
	checks []cluster.Problem
	// left has the ways back that stand in the way only if they cannot be closed.
	left map[*cluster.Inventory][]retire.WayBack
	// isProved means that some reader has shown that the new value works.
	isProved, lacksRight bool
}

func newOutlook(inventories []*cluster.Inventory) *outlook {
	o := &outlook{
		inventories: inventories, pods: map[cluster.Key]*cluster.Pod{}, workloads: map[cluster.Key]*cluster.Workload{},
		listed: map[cluster.Key]bool{}, plans: map[string]*rotate.Plan{}, owners: map[cluster.Key]cluster.Key{},
		left: map[*cluster.Inventory][]retire.WayBack{}, ofChecks: map[cluster.Key]bool{},
	}
	for _, inv := range inventories {
		for _, pod := range inv.Pods {
			o.pods[pod.Key], o.owners[pod.Key] = pod, inv.Top(pod.Identity).Key
			if job := inv.Workloads[pod.Owner]; job != nil && job.Test != "" {
				o.ofChecks[pod.Key] = true
			}
		}
		for _, w := range inv.Workloads {
			if o.workloads[w.Key] = w; w.Test != "" {
				o.ofChecks[w.Key] = true
			}
		}
	}
	return o
}

func isObject(key cluster.Key) bool { return slices.Contains(refs.Kinds, refs.Kind(key.Kind)) }

func (o *outlook) has(results ...PlaceResult) bool {
	return slices.ContainsFunc(o.found, func(h hindrance) bool { return slices.Contains(results, h.Result) })
}

func (o *outlook) isClear() bool {
	return o.halt == nil && !slices.ContainsFunc(o.found, hindrance.blocks)
}

func (o *outlook) isHopeless(deadline time.Time) bool {
	if o.lacksRight || o.halt != nil {
		return o.lacksRight || !o.halt.MayEndBy(deadline)
	}
	return !o.isClear() && !slices.ContainsFunc(o.found, func(h hindrance) bool { return h.blocks() && !h.lasts })
}

func (o *outlook) subjectIn(namespace string) *subject {
	if i := slices.IndexFunc(o.subjects, func(s *subject) bool { return s.inv.Name == namespace }); i >= 0 {
		return o.subjects[i]
	}
	return nil
}

func (o *outlook) earlier() (finders []leak.Finder) {
	for _, s := range o.subjects {
		finders = append(finders, s.Earlier()...)
	}
	return finders
}

// add lists a pod or a workload once, and returns nil the second time. One that starts no pod by itself is Dormant.
func (w *waiter) add(o *outlook, result PlaceResult, obstacle retire.Obstacle) *hindrance {
	key := obstacle.Object
	h := hindrance{Place: Place{Object: key.String(), Result: result, Detail: obstacle.Why, Advice: obstacle.Advice}, who: key, until: obstacle.Until, isCheck: o.ofChecks[key]}
	if w.Namespace == "" {
		h.Namespace = key.Namespace
	}
	switch pod, workload := o.pods[key], o.workloads[key]; {
	case pod != nil:
		h.who = o.owners[key]
	case workload != nil && result != Unproved && !retire.StartsPods(workload):
		h.Result = Dormant
	}
	if blocks, isListed := o.listed[key]; isListed && (blocks || !h.blocks()) && !isObject(key) {
		return nil
	}
	o.listed[key], o.found = h.blocks(), append(o.found, h)
	return &o.found[len(o.found)-1]
}

func (w *waiter) addErrors(o *outlook, errs ...error) {
	for _, err := range errs {
		if err != nil && !slices.ContainsFunc(o.found, func(h hindrance) bool { return h.Place == unknownPlace(err) }) {
			o.found, o.lacksRight = append(o.found, hindrance{Place: unknownPlace(err)}), o.lacksRight || api.IsMissingRight(err)
		}
	}
}
