package cluster

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Workload is what sync needs of a Deployment, a StatefulSet or a DaemonSet.
type Workload struct {
	Generation int64
	// These are keyturn's annotations of the same names.
	Follow, Ignore, LiveHash string
	Paused                   bool
	// RolledAt is when keyturn last patched it, or zero.
	RolledAt time.Time
	// Rolling means that its controller is still replacing or starting pods.
	Rolling bool
	// Manual means that a new template replaces no pod until someone acts:
	// the strategy is OnDelete, or the Deployment is paused.
	Manual bool
	// Revisions are those from which a StatefulSet still makes pods.
	Revisions [2]string
}

// IsPaused reports whether a workload or a namespace asks that its rolls be held.
func IsPaused(object metav1.Object) bool {
	return refs.IsTrue(object.GetAnnotations()[marks.Paused])
}

func workloadOf(kind Kind, object *unstructured.Unstructured) *Workload {
	root, annotations := refs.Object(object.Object), object.GetAnnotations()
	spec, status := root.Get("spec"), root.Get("status")
	w := &Workload{
		Generation: object.GetGeneration(),
		Follow:     strings.TrimSpace(annotations[marks.Follow]),
		Ignore:     annotations[marks.Ignore],
		LiveHash:   spec.Get("template", "metadata", "annotations", marks.LiveHash).Text(),
		Paused:     IsPaused(object),
		Manual:     spec.Get("updateStrategy", "type").Text() == "OnDelete" || spec.Get("paused").Text() == "true",
		Revisions:  [2]string{status.Get("currentRevision").Text(), status.Get("updateRevision").Text()},
	}
	w.Rolling = !w.Manual && isRolling(kind, object)
	for _, entry := range root.Get("metadata", "managedFields").Items() {
		if entry.Get("manager").Text() == marks.FieldManager {
			w.RolledAt, _ = time.Parse(time.RFC3339, entry.Get("time").Text()) // Zero if there is none.
		}
	}
	return w
}

// isRolling applies the tests of `kubectl rollout status`.
func isRolling(kind Kind, object *unstructured.Unstructured) bool {
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(object.Object, path...)
		return n
	}
	if number("status", "observedGeneration") < object.GetGeneration() {
		return true
	}
	want, updated := number("spec", "replicas"), number("status", "updatedReplicas")
	switch kind.Kind {
	case StatefulSet:
		return updated < want-number("spec", "updateStrategy", "rollingUpdate", "partition") || number("status", "readyReplicas") < want
	case DaemonSet:
		want = number("status", "desiredNumberScheduled")
		return number("status", "updatedNumberScheduled") < want || number("status", "numberAvailable") < want
	}
	return updated < want || number("status", "replicas") > updated || number("status", "availableReplicas") < updated
}
