package fake

import (
	"fmt"
	"slices"
	"strconv"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// nodes is how many pods a DaemonSet has.
const nodes = 2

func ordinalOf(pod *stored) int64 {
	ordinal, _ := strconv.ParseInt(pod.hash(), 10, 64)
	return ordinal
}

// placesOf returns a set's pods by ordinal, with nil for one that is missing, and then the pods beyond those.
func (c *Cluster) placesOf(set *stored, want int64) (places, surplus []*stored) {
	places = make([]*stored, want)
	for _, pod := range c.ownedOfKind(set, refs.Pod) {
		if ordinal := ordinalOf(pod); ordinal < want {
			places[ordinal] = pod
		} else {
			surplus = append(surplus, pod)
		}
	}
	slices.SortFunc(surplus, func(a, b *stored) int { return int(ordinalOf(b) - ordinalOf(a)) })
	return places, surplus
}

func serves(pod *stored) bool { return pod != nil && pod.isReady() && pod.isActive() }

func (c *Cluster) runStatefulSet(set *stored) {
	revisions := c.revisions(set, refs.ControllerRevision)
	update, want := revisions[len(revisions)-1], set.workload().Status.Replicas
	current := update
	if at := slices.IndexFunc(revisions, func(s *stored) bool { return s.id().Name == set.text("status", "currentRevision") }); at >= 0 {
		current = revisions[at]
	}
	c.stepStatefulSet(set, current, update)

	pods := c.ownedOfKind(set, refs.Pod)
	countOf := func(revision *stored) int64 {
		return count(pods, func(pod *stored) bool { return !pod.id().Deleting && pod.isOf(revision) })
	}
	ready := count(pods, (*stored).isReady)
	if countOf(update) >= want && ready >= want && !set.workload().IsManual() {
		current = update
	}
	c.patch(set, fields{"status": fields{
		"observedGeneration": set.GetGeneration(), "replicas": int64(len(pods)), "readyReplicas": ready, "availableReplicas": ready,
		"currentRevision": current.id().Name, "currentReplicas": countOf(current), "updateRevision": update.id().Name, "updatedReplicas": countOf(update),
	}})
}

// stepStatefulSet fills the places from the lowest, and then replaces one pod at a time from the highest.
// Unless the policy is Parallel it waits for every pod to be Ready, even one on a revision that it has left.
func (c *Cluster) stepStatefulSet(set, current, update *stored) {
	status, ordered := set.workload().Status, set.text("spec", "podManagementPolicy") != "Parallel"
	places, surplus := c.placesOf(set, status.Replicas)
	for ordinal, pod := range places {
		if pod == nil {
			revision := update
			if int64(ordinal) < status.Partition || status.CountsCurrent && int64(ordinal) < set.number("status", "currentReplicas") {
				revision = current
			}
			c.createPod(set, fmt.Sprint(set.GetName(), "-", ordinal), revision.nested("data", "spec", "template"), fields{revisionHash: revision.id().Name})
		} else if pod.isFinished() {
			c.remove(pod.id().Key)
		}
		if ordered && !serves(pod) {
			return
		}
	}
	for _, pod := range surplus {
		if c.remove(pod.id().Key); ordered {
			return
		}
	}
	for ordinal := status.Replicas - 1; ordinal >= status.Partition && !set.workload().IsManual(); ordinal-- {
		pod := places[ordinal]
		if pod != nil && !pod.isOf(update) {
			c.remove(pod.id().Key)
			return
		}
		if !serves(pod) {
			return
		}
	}
}

// runDaemonSet replaces an old pod that is not Ready at once, and the others one at a time.
func (c *Cluster) runDaemonSet(set *stored) {
	revisions := c.revisions(set, refs.ControllerRevision)
	update := revisions[len(revisions)-1]
	places, _ := c.placesOf(set, nodes)
	allServe := count(places, serves) == nodes
	for node, pod := range places {
		switch {
		case pod == nil:
			c.createPod(set, fmt.Sprint(set.GetName(), "-", node), set.nested("spec", "template"), fields{revisionHash: update.hash()})
		case pod.isFinished(), !pod.isOf(update) && !set.workload().IsManual() && (allServe || !pod.isReady()):
			c.remove(pod.id().Key)
			allServe = false
		}
	}
	pods := c.ownedOfKind(set, refs.Pod)
	ready := count(pods, (*stored).isReady)
	c.patch(set, fields{"status": fields{
		"observedGeneration": set.GetGeneration(), "desiredNumberScheduled": int64(nodes), "currentNumberScheduled": int64(len(pods)),
		"updatedNumberScheduled": count(pods, func(pod *stored) bool { return pod.isOf(update) }), "numberReady": ready, "numberAvailable": ready,
	}})
}
