package fake

import (
	"crypto/sha256"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Settle runs the controllers and the kubelet until nothing changes. No time passes.
func (c *Cluster) Settle() {
	for c.Step() {
		continue
	}
}

// Step runs each controller once and then the kubelet, and reports whether anything changed.
func (c *Cluster) Step() bool {
	before, changed := c.version, c.changed
	c.changed = map[string]bool{}
	for _, s := range c.sorted(func(key cluster.Key, _ *stored) bool {
		return changed[key.Namespace] && key.Group == refs.Deployment.Group
	}) {
		switch keyOf(s.Unstructured).GroupKind() {
		case refs.Deployment:
			c.runDeployment(s)
		case refs.StatefulSet, refs.DaemonSet:
			c.runSet(s)
		}
	}
	for _, pod := range c.sorted(func(key cluster.Key, _ *stored) bool { return key.GroupKind() == refs.Pod }) {
		c.runPod(pod)
	}
	return c.version != before
}

func (s *stored) workload() *cluster.Workload { return s.record.(*cluster.Workload) }
func (s *stored) pod() *cluster.Pod           { return s.record.(*cluster.Pod) }
func (s *stored) isReady() bool               { return s.pod().Ready() }

func (s *stored) number(path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(s.Object, path...)
	return n
}

func (s *stored) nested(path ...string) fields {
	value, _, _ := unstructured.NestedFieldNoCopy(s.Object, path...)
	found, _ := value.(fields)
	return found
}

func count(pods []*stored, match func(*stored) bool) (n int64) {
	for _, pod := range pods {
		if match(pod) {
			n++
		}
	}
	return n
}

func (c *Cluster) newOwned(owner *stored, apiVersion, kind, name string, content fields) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(content)}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(owner.GetNamespace())
	object.SetName(name)
	object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}})
	return object
}

func (c *Cluster) createPod(owner *stored, name, revision string, template fields) {
	pod := c.newOwned(owner, "v1", refs.Pod.Kind, name, template)
	pod.SetLabels(map[string]string{"controller-revision-hash": revision})
	c.bind(pod)
	c.put(pod)
}

// revisions returns a workload's, the one of its template last. It makes that one if need be.
func (c *Cluster) revisions(w *stored, kind refs.GroupKind) []*stored {
	template := w.nested("spec", "template")
	text, err := json.Marshal(template)
	c.must(err)
	name := fmt.Sprintf("%s-%.4x", w.GetName(), sha256.Sum256(text))
	all := slices.DeleteFunc(c.ownedBy(w.GetUID()), func(s *stored) bool { return s.GetKind() != kind.Kind })
	slices.SortStableFunc(all, func(a, b *stored) int { return int(a.number("revision") - b.number("revision")) })
	next := int64(1)
	if len(all) > 0 {
		next += all[len(all)-1].number("revision")
	}
	switch at := slices.IndexFunc(all, func(s *stored) bool { return s.GetName() == name }); {
	case at < 0 && kind == refs.ReplicaSet:
		all = append(all, c.put(c.newOwned(w, "apps/v1", kind.Kind, name, fields{"revision": next, "spec": fields{"replicas": int64(0), "template": template}})))
	case at < 0:
		all = append(all, c.put(c.newOwned(w, "apps/v1", kind.Kind, name, fields{"revision": next, "data": fields{"spec": fields{"template": template}}})))
	case at < len(all)-1:
		current := c.patch(all[at], fields{"revision": next})
		all = append(slices.Delete(all, at, at+1), current)
	}
	const historyLimit = 3
	if oldest := all[0]; len(all) > historyLimit+1 && oldest.workload().Idle {
		c.remove(keyOf(oldest.Unstructured))
		return all[1:]
	}
	return all
}

// runDeployment surges by one pod, and lets none be unavailable.
func (c *Cluster) runDeployment(d *stored) {
	want, sets := d.workload().Status.Replicas, c.revisions(d, refs.ReplicaSet)
	newest := len(sets) - 1
	sizes, pods := make([]int64, len(sets)), make([][]*stored, len(sets))
	var total int64
	for i, set := range sets {
		sizes[i], pods[i] = set.number("spec", "replicas"), c.ownedBy(set.GetUID())
		total += sizes[i]
	}
	ready := count(slices.Concat(pods...), (*stored).isReady)
	if !d.workload().IsManual() || total == 0 {
		sizes[newest] = min(want, sizes[newest]+max(0, want+1-total))
		spare := total - want - (sizes[newest] - count(pods[newest], (*stored).isReady)) + sizes[newest] - sets[newest].number("spec", "replicas")
		for i := range newest {
			// Pods that are not Ready go first, and the others as new ones are.
			cut := max(0, min(spare, sizes[i]-count(pods[i], (*stored).isReady)))
			healthy := max(0, min(sizes[i]-cut, ready-want))
			sizes[i], spare, ready = sizes[i]-cut-healthy, spare-cut-healthy, ready-healthy
		}
	}
	for i, set := range sets {
		c.patch(set, fields{"spec": fields{"replicas": sizes[i]}})
		slices.SortStableFunc(pods[i], func(a, b *stored) int { return b.pod().ReadySince.Compare(a.pod().ReadySince) })
		for _, pod := range pods[i][min(int(sizes[i]), len(pods[i])):] {
			c.remove(keyOf(pod.Unstructured))
		}
		for range sizes[i] - int64(len(pods[i])) {
			c.createPod(set, fmt.Sprint(set.GetName(), "-", c.version), set.GetName(), set.nested("spec", "template"))
		}
		pods[i] = c.ownedBy(set.GetUID())
	}
	all := slices.Concat(pods...)
	ready = count(all, (*stored).isReady)
	revision := fields{"deployment.kubernetes.io/revision": fmt.Sprint(sets[newest].number("revision"))}
	c.patch(d, fields{"metadata": fields{"annotations": revision}, "status": fields{
		"observedGeneration": d.GetGeneration(), "replicas": int64(len(all)), "updatedReplicas": int64(len(pods[newest])),
		"readyReplicas": ready, "availableReplicas": ready, "conditions": []any{fields{"type": "Available", "status": "True"}},
	}})
}

// runSet replaces one pod at a time. A StatefulSet waits for each of its pods to
// be Ready, even one on a revision that it has left, and a DaemonSet does not.
func (c *Cluster) runSet(set *stored) {
	revisions := c.revisions(set, refs.ControllerRevision)
	update, want := revisions[len(revisions)-1].GetName(), int64(2)
	isStateful := set.GetKind() == refs.StatefulSet.Kind
	if isStateful {
		want = set.workload().Status.Replicas
	}
	podsOf := func() []*stored {
		return slices.DeleteFunc(c.ownedBy(set.GetUID()), func(s *stored) bool { return s.GetKind() != refs.Pod.Kind })
	}
	isOld := func(pod *stored) bool { return pod.pod().Revision != update }
	pods, existing := podsOf(), map[string]bool{}
	allReady := count(pods, (*stored).isReady) >= want
	for _, pod := range pods {
		existing[pod.GetName()] = true
		if isOld(pod) && !set.workload().IsManual() && (allReady || !isStateful && !pod.isReady()) || pod.GetName() >= fmt.Sprint(set.GetName(), "-", want) {
			c.remove(keyOf(pod.Unstructured))
			allReady = false
		}
	}
	for ordinal := range want {
		if name := fmt.Sprint(set.GetName(), "-", ordinal); !existing[name] {
			c.createPod(set, name, update, set.nested("spec", "template"))
		}
	}
	pods = podsOf()
	total, ready := int64(len(pods)), count(pods, (*stored).isReady)
	updated := total - count(pods, isOld)
	status := fields{"desiredNumberScheduled": want, "currentNumberScheduled": total, "updatedNumberScheduled": updated, "numberReady": ready, "numberAvailable": ready}
	if isStateful {
		status = fields{"replicas": total, "updatedReplicas": updated, "currentReplicas": updated, "readyReplicas": ready, "updateRevision": update}
		if updated == want && ready == want {
			status["currentRevision"] = update
		}
	}
	status["observedGeneration"] = set.GetGeneration()
	c.patch(set, fields{"status": status})
}
