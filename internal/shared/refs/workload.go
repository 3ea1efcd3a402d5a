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
	// Guessed means that the kind is not known, and only looks like a workload.
	Guessed bool
	// InPlaceOnly means that OpenKruise lets nothing but images change, so it does not roll.
	InPlaceOnly bool
}

// WorkloadKind is a row of the table of kinds.
type WorkloadKind struct {
	GroupKind
	Shape
	// Resource and ShortName are the kind's names in RBAC and to kubectl.
	Resource, ShortName string
}

// SpecTemplate is where most kinds keep their pod template.
var SpecTemplate = MustPath("spec.template")

// The kinds that some code treats in a way of their own.
var (
	Deployment         = GroupKind{"apps", "Deployment"}
	StatefulSet        = GroupKind{"apps", "StatefulSet"}
	DaemonSet          = GroupKind{"apps", "DaemonSet"}
	ReplicaSet         = GroupKind{"apps", "ReplicaSet"}
	ControllerRevision = GroupKind{"apps", "ControllerRevision"}
	Job                = GroupKind{"batch", "Job"}
	Pod                = GroupKind{"", "Pod"}
	Rollout            = GroupKind{"argoproj.io", "Rollout"}
)

var followed = Shape{Templates: SpecTemplate, Rolls: true, Followed: true, Scanned: true}

// WorkloadKinds is the table of kinds. Owners come before what they make, so a
// name that is being handed down is seen by whoever lists them in this order.
var WorkloadKinds = []WorkloadKind{
	{Rollout, Shape{Templates: SpecTemplate, Rolls: true, Followed: true}, "rollouts", "ro"},
	{GroupKind{"keda.sh", "ScaledJob"}, Shape{Templates: MustPath("spec.jobTargetRef.template"), Rolls: true}, "scaledjobs", "sj"},
	{GroupKind{"batch", "CronJob"}, Shape{Templates: MustPath("spec.jobTemplate.spec.template"), Rolls: true, Scanned: true}, "cronjobs", "cj"},
	{Deployment, followed, "deployments", "deploy"},
	{StatefulSet, followed, "statefulsets", "sts"},
	{DaemonSet, followed, "daemonsets", "ds"},
	{ControllerRevision, Shape{Templates: MustPath("data.spec.template"), Scanned: true}, "controllerrevisions", ""},
	{ReplicaSet, Shape{Templates: SpecTemplate, Scanned: true}, "replicasets", "rs"},
	{GroupKind{"", "ReplicationController"}, Shape{Templates: SpecTemplate, Scanned: true}, "replicationcontrollers", "rc"},
	{Job, Shape{Templates: SpecTemplate, Scanned: true}, "jobs", ""},
	{Pod, Shape{Scanned: true}, "pods", "po"},
}

// Known returns a kind's row, and false if the table has none.
func Known(gk GroupKind) (WorkloadKind, bool) {
	for _, kind := range WorkloadKinds {
		if kind.GroupKind == gk {
			return kind, true
		}
	}
	return WorkloadKind{}, false
}

// ShapeOf returns the shape of an object, and false if it holds no pods that
// keyturn knows of.
func ShapeOf[T Value[T]](gk GroupKind, object T) (Shape, bool) {
	if kind, known := Known(gk); known {
		return kind.Shape, true
	}
	template := object.Get(SpecTemplate...)
	if !template.Get("spec", "containers").Exists() {
		return Shape{}, false
	}
	runsOnce := strings.HasSuffix(gk.Kind, "Job") || gk.Kind == "ReplicaSet"
	// Knative refuses a change to a template that names its Revision.
	isKnative := gk.Group == "serving.knative.dev"
	namedRevision := isKnative && template.Get("metadata", "name").Text() != ""
	inPlaceOnly := gk.Group == "apps.kruise.io" && updatesInPlaceOnly(object.Get("spec", "updateStrategy"))
	return Shape{Templates: SpecTemplate, Rolls: !runsOnce && !namedRevision && !inPlaceOnly, Guessed: !isKnative, InPlaceOnly: inPlaceOnly}, true
}

// updatesInPlaceOnly looks in both places where OpenKruise's versions keep the policy.
func updatesInPlaceOnly[T Value[T]](strategy T) bool {
	return strategy.Get("type").Text() == "InPlaceOnly" || strategy.Get("rollingUpdate", "podUpdatePolicy").Text() == "InPlaceOnly"
}
