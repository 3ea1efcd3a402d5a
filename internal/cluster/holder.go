package cluster

import (
	"encoding/json"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Ref is one use of a Secret or a ConfigMap.
type Ref struct {
	ID marks.Name
	refs.Use
}

// Holder is a pod, or an object with a pod template.
type Holder struct {
	Identity
	Refs []Ref
	// Finished marks a Pod or a Job that will not start again.
	Finished bool
	// Idle marks a revision that runs no pods of its own.
	Idle bool
	// Started is when a pod's oldest running container started, or zero.
	Started time.Time
	// Workload is set for the kinds that sync can roll.
	Workload *Workload
}

// HolderOf records an object of one of HolderKinds.
func HolderOf(kind Kind, object *unstructured.Unstructured) Holder {
	root := refs.Object(object.Object)
	status := root.Get("status")
	h := Holder{Identity: identityOf(kind.Kind, object), Refs: refsOf(kind, object)}
	switch kind.Kind {
	case Pod:
		phase := status.Get("phase").Text()
		h.Finished = phase == "Succeeded" || phase == "Failed"
		for _, container := range status.Get("containerStatuses").Items() {
			started, err := time.Parse(time.RFC3339, container.Get("state", "running", "startedAt").Text())
			if err == nil && (h.Started.IsZero() || started.Before(h.Started)) {
				h.Started = started
			}
		}
	case Job:
		h.Finished = slices.ContainsFunc(status.Get("conditions").Items(), func(condition refs.Unstructured) bool {
			name := condition.Get("type").Text()
			return (name == "Complete" || name == "Failed") && condition.Get("status").Text() == "True"
		})
	case ReplicaSet:
		// One with no owner is nobody's history: it is a workload, scaled down.
		h.Idle = h.Owner != "" && root.Get("spec", "replicas").Text() == "0"
	case ControllerRevision:
		h.Idle = true
	}
	if kind.Followed() {
		h.Workload = workloadOf(kind, object)
	}
	return h
}

// Follows reports whether the holder is a workload that asks to be rolled.
func (h Holder) Follows() bool { return h.Workload != nil && h.Workload.Follow != "" && !h.Deleting }

func refsOf(kind Kind, object *unstructured.Unstructured) []Ref {
	root := refs.Object(object.Object)
	var templates []refs.Unstructured
	switch kind.Kind {
	case Pod:
		templates = append(templates, root)
	case ControllerRevision:
		template := root.Get("data", "spec", "template")
		if !template.Get("spec", "containers").Exists() {
			return mentionedCopies(object)
		}
		templates = append(templates, template)
	default:
		shape, _ := refs.ShapeOf(refs.GroupKind(kind), root)
		templates = refs.Select(root, shape.Templates)
	}
	var found []Ref
	for _, template := range templates {
		for _, ref := range refs.InPodSpec(template.Get("spec")) {
			found = append(found, Ref{ID: marks.Name{Kind: ref.Kind, Name: ref.Name.Text()}, Use: ref.Use})
		}
	}
	return found
}

var copyName = regexp.MustCompile(`[a-z0-9][a-z0-9.-]*-[0-9a-f]{10}\b`)

// LooksLikeCopy reports whether a name has the form that the filter gives copies.
func LooksLikeCopy(name string) bool { return name != "" && copyName.FindString(name) == name }

// mentionedCopies serves a revision in an operator's own format: any text in
// it that could name a copy counts as a use.
func mentionedCopies(revision *unstructured.Unstructured) []Ref {
	data, _ := json.Marshal(revision.Object["data"]) // It was decoded from JSON.
	var found []Ref
	for _, name := range copyName.FindAll(data, -1) {
		for _, kind := range ObjectKinds {
			found = append(found, Ref{ID: marks.Name{Kind: kind, Name: string(name)}, Use: refs.Use{Optional: true}})
		}
	}
	return found
}
