package fake

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/refs"
)

const (
	templateHash = "pod-template-hash"
	revisionHash = "controller-revision-hash"
)

func (s *stored) id() cluster.Identity        { return s.record.Identify() }
func (s *stored) workload() *cluster.Workload { return s.record.(*cluster.Workload) }
func (s *stored) pod() *cluster.Pod           { return s.record.(*cluster.Pod) }
func (s *stored) isReady() bool               { return s.ready }
func (s *stored) isActive() bool              { return !s.id().Deleting && !s.isFinished() }

func (s *stored) isFinished() bool {
	phase := s.text("status", "phase")
	return phase == "Succeeded" || phase == "Failed"
}

func (s *stored) text(path ...string) string { return refs.Object(s.Object).Get(path...).Text() }

func (s *stored) number(path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(s.Object, path...)
	return n
}

func (s *stored) nested(path ...string) fields {
	value, _, _ := unstructured.NestedFieldNoCopy(s.Object, path...)
	found, _ := value.(fields)
	return found
}

// hash is the end of a revision's name.
func (s *stored) hash() string {
	name := s.id().Name
	return name[strings.LastIndex(name, "-")+1:]
}

func count(pods []*stored, match func(*stored) bool) (n int64) {
	for _, pod := range pods {
		if match(pod) {
			n++
		}
	}
	return n
}

func newOwned(owner *stored, apiVersion, kind, name string, content fields) *unstructured.Unstructured {
	id := owner.id()
	return &unstructured.Unstructured{Object: merge(runtime.DeepCopyJSON(content), fields{"apiVersion": apiVersion, "kind": kind, "metadata": fields{
		"namespace": id.Namespace, "name": name,
		"ownerReferences": []any{fields{"apiVersion": id.APIVersion, "kind": id.Kind, "name": id.Name, "uid": string(id.UID), "controller": true}},
	}})}
}

func (c *Cluster) createPod(owner *stored, name string, template, labels fields) {
	pod := newOwned(owner, "v1", refs.Pod.Kind, name, merge(template, fields{"metadata": fields{"labels": labels}}))
	c.bind(pod)
	c.put(pod)
}

// revisions returns a workload's, the one of its template last. It makes that one if need be.
func (c *Cluster) revisions(w *stored, kind refs.GroupKind) []*stored {
	template := w.nested("spec", "template")
	text, err := json.Marshal(template)
	c.must(err)
	name := fmt.Sprintf("%s-%.4x", w.GetName(), sha256.Sum256(text))
	all := c.ownedOfKind(w, kind)
	slices.SortStableFunc(all, func(a, b *stored) int { return cmp.Compare(a.number("revision"), b.number("revision")) })
	next := int64(1)
	if len(all) > 0 {
		next += all[len(all)-1].number("revision")
	}
	switch at := slices.IndexFunc(all, func(s *stored) bool { return s.id().Name == name }); {
	case at < 0 && kind == refs.ReplicaSet:
		labels := fields{templateHash: strings.TrimPrefix(name, w.GetName()+"-")}
		all = append(all, c.put(newOwned(w, "apps/v1", kind.Kind, name, fields{
			"metadata": fields{"labels": labels}, "revision": next, "spec": fields{"replicas": int64(0), "template": template},
		})))
	case at < 0:
		all = append(all, c.put(newOwned(w, "apps/v1", kind.Kind, name, fields{"revision": next, "data": fields{"spec": fields{"template": template}}})))
	case at < len(all)-1:
		current := c.patch(all[at], fields{"revision": next})
		all = append(slices.Delete(all, at, at+1), current)
	}
	const historyLimit = 3
	if oldest := all[0]; len(all) > historyLimit+1 && !c.isInUse(w, oldest) {
		c.remove(oldest.id().Key)
		return all[1:]
	}
	return all
}

func (c *Cluster) isInUse(w, revision *stored) bool {
	return revision.number("spec", "replicas") > 0 || w.text("status", "currentRevision") == revision.id().Name ||
		slices.ContainsFunc(c.podsOf(w), func(pod *stored) bool { return !pod.isFinished() && pod.isOf(revision) })
}

// isOf reports whether a pod was made from a revision.
func (s *stored) isOf(revision *stored) bool {
	labels := s.nested("metadata", "labels")
	return labels[templateHash] == revision.hash() || labels[revisionHash] == revision.hash() || labels[revisionHash] == revision.id().Name
}
