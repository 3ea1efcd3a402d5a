package fake

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// replicaSet is one of a Deployment's, with the size that it is to have.
type replicaSet struct {
	*stored
	size, ready int64
	// active leaves out the pods that are deleted or finished.
	active []*stored
}

func (c *Cluster) replicaSetOf(s *stored) replicaSet {
	active := slices.DeleteFunc(c.ownedOfKind(s, refs.Pod), func(pod *stored) bool { return !pod.isActive() })
	return replicaSet{stored: s, size: s.number("spec", "replicas"), ready: count(active, (*stored).isReady), active: active}
}

func (c *Cluster) runDeployment(d *stored) {
	var sets []replicaSet
	for _, s := range c.revisions(d, refs.ReplicaSet) {
		sets = append(sets, c.replicaSetOf(s))
	}
	want, old, newest := d.workload().Status.Replicas, sets[:len(sets)-1], &sets[len(sets)-1]
	surge, unavailable := c.allowances(d)
	switch {
	case d.workload().IsManual() && slices.ContainsFunc(sets, func(set replicaSet) bool { return set.size > 0 }):
	case d.text("spec", "strategy", "type") == "Recreate":
		for i := range old {
			old[i].size = 0
		}
		if !slices.ContainsFunc(c.podsOf(d), func(pod *stored) bool { return !pod.isFinished() && !pod.isOf(newest.stored) }) {
			newest.size = want
		}
	default:
		rollOver(old, newest, want, surge, unavailable)
	}
	var total, ready int64
	for i := range sets {
		sets[i] = c.scale(sets[i])
		total, ready = total+int64(len(sets[i].active)), ready+sets[i].ready
	}
	available := "True"
	if ready < want-unavailable {
		available = "False"
	}
	revision := fields{"deployment.kubernetes.io/revision": fmt.Sprint(newest.number("revision"))}
	c.patch(d, fields{"metadata": fields{"annotations": revision}, "status": fields{
		"observedGeneration": d.GetGeneration(), "replicas": total, "updatedReplicas": int64(len(newest.active)),
		"readyReplicas": ready, "availableReplicas": ready, "conditions": []any{fields{"type": "Available", "status": available}},
	}})
}

// allowances returns a Deployment's maxSurge and maxUnavailable, in pods.
func (c *Cluster) allowances(d *stored) (surge, unavailable int64) {
	if d.text("spec", "strategy", "type") == "Recreate" {
		return 0, 0
	}
	pods := func(field string, roundUp bool) int64 {
		value := intstr.Parse(cmp.Or(d.text("spec", "strategy", "rollingUpdate", field), "25%"))
		n, err := intstr.GetScaledValueFromIntOrPercent(&value, int(d.workload().Status.Replicas), roundUp)
		c.must(err)
		return int64(n)
	}
	if surge, unavailable = pods("maxSurge", true), pods("maxUnavailable", false); surge+unavailable == 0 {
		return 0, 1
	}
	return surge, unavailable
}

// rollOver grows the newest set as far as the surge allows. Of the old pods, those
// that are not Ready go first, and the others as new ones are.
func rollOver(old []replicaSet, newest *replicaSet, want, surge, unavailable int64) {
	total, ready := newest.size, newest.ready
	for _, set := range old {
		total, ready = total+set.size, ready+set.ready
	}
	if size := min(want, newest.size+max(0, want+surge-total)); size != newest.size {
		newest.size = size
		return
	}
	needed := want - unavailable
	spare := total - needed - (newest.size - newest.ready)
	if spare <= 0 {
		return
	}
	for i := range old {
		cut := max(0, min(spare, old[i].size-old[i].ready))
		old[i].size, spare = old[i].size-cut, spare-cut
	}
	for i := range old {
		cut := max(0, min(old[i].size, ready-needed))
		old[i].size, ready = old[i].size-cut, ready-cut
	}
}

// scale is the ReplicaSet's controller. It keeps the pods that have been Ready for longest.
func (c *Cluster) scale(set replicaSet) replicaSet {
	if set.size != set.number("spec", "replicas") {
		set.stored = c.patch(set.stored, fields{"spec": fields{"replicas": set.size}})
	}
	if set.size == int64(len(set.active)) {
		return set
	}
	readySince := func(pod *stored) time.Time {
		if pod.isReady() {
			return pod.life.ReadySince()
		}
		return c.now.Add(time.Hour)
	}
	slices.SortStableFunc(set.active, func(a, b *stored) int { return readySince(a).Compare(readySince(b)) })
	for _, pod := range set.active[min(int(set.size), len(set.active)):] {
		c.remove(pod.id().Key)
	}
	for range set.size - int64(len(set.active)) {
		c.createPod(set.stored, fmt.Sprint(set.GetName(), "-", c.version), set.nested("spec", "template"), fields{templateHash: set.hash()})
	}
	return c.replicaSetOf(set.stored)
}
