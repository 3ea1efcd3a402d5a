package refs

import "strings"

// GroupKind names a kind of object in any of its versions.
type GroupKind struct{ Group, Kind string }

// GroupKindOf splits the group off an apiVersion.
func GroupKindOf(apiVersion, kind string) GroupKind {
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	if !hasGroup {
		group = ""
	}
	return GroupKind{Group: group, Kind: kind}
}

// String gives "Kind.group", or "Kind" in the core group.
func (gk GroupKind) String() string {
	if gk.Group == "" {
		return gk.Kind
	}
	return gk.Kind + "." + gk.Group
}

// Shape says where a kind keeps its pods, and what keyturn can do with it.
type Shape struct {
	// Templates leads to the values that hold a pod's metadata and spec.
	Templates Path
	// Rolls means that changing a template is allowed, and gives new pods.
	Rolls bool
	// Followed means that the cluster side can roll the kind.
	Followed bool
	// Scanned means that the cluster side lists the kind without being told to.
	Scanned bool
}

var specTemplate = MustPath("spec.template")

var shapes = map[GroupKind]Shape{
	{"apps", "Deployment"}:        {Templates: specTemplate, Rolls: true, Followed: true, Scanned: true},
	{"apps", "StatefulSet"}:       {Templates: specTemplate, Rolls: true, Followed: true, Scanned: true},
	{"apps", "DaemonSet"}:         {Templates: specTemplate, Rolls: true, Followed: true, Scanned: true},
	{"batch", "CronJob"}:          {Templates: MustPath("spec.jobTemplate.spec.template"), Rolls: true, Scanned: true},
	{"keda.sh", "ScaledJob"}:      {Templates: MustPath("spec.jobTargetRef.template"), Rolls: true},
	{"", "Pod"}:                   {Scanned: true},
	{"", "ReplicationController"}: {Templates: specTemplate, Scanned: true},
	{"apps", "ReplicaSet"}:        {Templates: specTemplate, Scanned: true},
	{"batch", "Job"}:              {Templates: specTemplate, Scanned: true},
}

// ShapeOf returns the shape of an object, and false if it holds no pods that
// keyturn knows of.
func ShapeOf[T Value[T]](gk GroupKind, object T) (Shape, bool) {
	if shape, known := shapes[gk]; known {
		return shape, true
	}
	template := object.Get(specTemplate...)
	if !template.Get("spec", "containers").Exists() {
		return Shape{}, false
	}
	runsOnce := strings.HasSuffix(gk.Kind, "Job") || gk.Kind == "ReplicaSet"
	// Knative refuses a change to a template that names its Revision.
	namedRevision := gk.Group == "serving.knative.dev" && template.Get("metadata", "name").Text() != ""
	return Shape{Templates: specTemplate, Rolls: !runsOnce && !namedRevision}, true
}
