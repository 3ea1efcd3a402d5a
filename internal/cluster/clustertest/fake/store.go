// Package fake is a cluster in memory, with a clock: enough of an API server,
// of Kubernetes' controllers and of a kubelet for ops to run against. The e2e
// tests hold the same code against the real ones.
package fake

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Cluster serves one goroutine at a time.
type Cluster struct {
	Registry kinds.Registry
	// Intercept sees each request of the code under test, and can spoil it.
	Intercept func(Request) Fault
	// Written hears of each such write that is carried out, and of the record that it replaced, if any.
	Written func(request Request, before cluster.Record)
	// Requests and Events are all so far.
	Requests []Request
	Events   []cluster.Event
	// Kubelet says what becomes of a pod that starts on some values. Nil is Ready.
	Kubelet func(Start) PodState
	// Starts has each start of a pod so far.
	Starts []Start
	// NoAdmission leaves new pods on the originals, whatever their pins.
	NoAdmission bool
	// Mutate stands for a webhook that changes each live copy as it is created.
	Mutate func(*unstructured.Unstructured)
	// Forgetful has the server know nothing of earlier resourceVersions.
	Forgetful bool

	t       testing.TB
	now     time.Time
	version int
	objects map[cluster.Key]*stored
	// changed has the namespaces in which the controllers may have something to do.
	changed map[string]bool
}

type stored struct {
	*unstructured.Unstructured
	record cluster.Record
	// created is the resourceVersion of its creation, and started that of a pod's first start.
	created, started int
	// holds is what a pod last started on.
	holds *Start
}

type fields = map[string]any

// Epoch is the time at which each Cluster starts.
var Epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// New returns an empty cluster that knows the declared kinds too.
func New(t testing.TB, declared ...kinds.Kind) *Cluster {
	return &Cluster{Registry: kinds.New(declared...), t: t, now: Epoch, objects: map[cluster.Key]*stored{}, changed: map[string]bool{}}
}

// Now implements ops.Clock.
func (c *Cluster) Now() time.Time { return c.now }

// Version is the resourceVersion of the last change to any object.
func (c *Cluster) Version() int { return c.version }

// Sleep implements ops.Clock. The cluster's own controllers work meanwhile.
func (c *Cluster) Sleep(period time.Duration) {
	c.now = c.now.Add(period)
	c.Settle()
}

func keyOf(object *unstructured.Unstructured) cluster.Key {
	gk := refs.GroupKindOf(object.GetAPIVersion(), object.GetKind())
	if gk == cluster.NamespaceKind {
		return cluster.Key{Namespace: object.GetName(), Kind: gk.Kind, Name: object.GetName()}
	}
	return cluster.Key{Namespace: object.GetNamespace(), Group: gk.Group, Kind: gk.Kind, Name: object.GetName()}
}

// put creates or replaces an object, which the caller must not change afterwards.
func (c *Cluster) put(object *unstructured.Unstructured) *stored {
	key := keyOf(object)
	before := c.objects[key]
	if before != nil && reflect.DeepEqual(before.Object, object.Object) {
		return before
	}
	c.version++
	c.changed[key.Namespace] = true
	object.SetResourceVersion(strconv.Itoa(c.version))
	s := &stored{Unstructured: object, created: c.version}
	if before == nil {
		object.SetUID(types.UID(fmt.Sprint("uid-", c.version)))
		object.SetCreationTimestamp(metav1.NewTime(c.now))
		object.SetGeneration(1)
	} else {
		s.created, s.started, s.holds = before.created, before.started, before.holds
		if !reflect.DeepEqual(before.Object["spec"], object.Object["spec"]) {
			object.SetGeneration(before.GetGeneration() + 1)
		}
	}
	switch kind, isWorkload := c.Registry.Lookup(key.GroupKind()); {
	case isWorkload:
		s.record = cluster.RecordOf(kind, object)
	case key.GroupKind() == cluster.NamespaceKind:
		s.record = cluster.NamespaceOf(object)
	case slices.Contains(refs.Kinds, refs.Kind(key.Kind)):
		s.record = new(cluster.MetaOf(refs.Kind(key.Kind), object))
	}
	if c.objects[key] = s; object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		c.drop(key)
	}
	return s
}

// remove deletes an object, once its finalizers allow.
func (c *Cluster) remove(key cluster.Key) {
	if s := c.objects[key]; s != nil && s.GetDeletionTimestamp() == nil {
		object := s.DeepCopy()
		object.SetDeletionTimestamp(new(metav1.NewTime(c.now)))
		c.put(object)
	}
}

func (c *Cluster) drop(key cluster.Key) {
	uid := c.objects[key].GetUID()
	delete(c.objects, key)
	for _, owned := range c.ownedBy(uid) {
		c.remove(keyOf(owned.Unstructured))
	}
}

// sorted returns the objects that match, oldest first.
func (c *Cluster) sorted(match func(cluster.Key, *stored) bool) []*stored {
	var found []*stored
	for key, s := range c.objects {
		if match(key, s) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b *stored) int { return cmp.Compare(a.created, b.created) })
	return found
}

func (c *Cluster) ownedBy(uid types.UID) []*stored {
	return c.sorted(func(_ cluster.Key, s *stored) bool { return s.record != nil && s.record.Identify().Owner == uid })
}

// merge applies a JSON merge patch to a copy of an object.
func merge(target, patch fields) fields {
	result := maps.Clone(target)
	if result == nil {
		result = fields{}
	}
	for key, value := range patch {
		switch nested, isMap := value.(fields); {
		case value == nil:
			delete(result, key)
		case isMap:
			inner, _ := result[key].(fields)
			result[key] = merge(inner, nested)
		default:
			result[key] = value
		}
	}
	return result
}

func (c *Cluster) patch(s *stored, patch fields) *stored {
	// put writes to the metadata, so that is always copied.
	return c.put(&unstructured.Unstructured{Object: merge(merge(s.Object, fields{"metadata": fields{}}), patch)})
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	clustertest.Must(c.t, err)
}
