package cluster

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// The kinds that a decision treats in a way of their own.
const (
	Deployment         = "Deployment"
	StatefulSet        = "StatefulSet"
	DaemonSet          = "DaemonSet"
	ReplicaSet         = "ReplicaSet"
	ControllerRevision = "ControllerRevision"
	Job                = "Job"
	Pod                = "Pod"
)

// Kind is a built-in kind, all of which are served as v1.
type Kind refs.GroupKind

// HolderKinds are the kinds that can name a copy. Owners come before what they
// make, so a name that is being handed down is seen by a reader who lists them
// in this order.
var HolderKinds = []Kind{
	{Group: "batch", Kind: "CronJob"},
	{Group: "apps", Kind: Deployment},
	{Group: "apps", Kind: StatefulSet},
	{Group: "apps", Kind: DaemonSet},
	{Group: "apps", Kind: ControllerRevision},
	{Group: "apps", Kind: ReplicaSet},
	{Kind: "ReplicationController"},
	{Group: "batch", Kind: Job},
	{Kind: Pod},
}

// ObjectKinds are the kinds that are pinned and followed.
var ObjectKinds = []refs.Kind{refs.Secret, refs.ConfigMap}

// KindNamed returns one of HolderKinds, or else a kind in the core group.
func KindNamed(name string) Kind {
	for _, kind := range HolderKinds {
		if kind.Kind == name {
			return kind
		}
	}
	return Kind{Kind: name}
}

// Resource returns the kind's place in the API.
func (k Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: "v1", Resource: strings.ToLower(k.Kind) + "s"}
}

// APIVersion gives "apps/v1" or "v1".
func (k Kind) APIVersion() string { return k.Resource().GroupVersion().String() }

// Followed reports whether sync can roll the kind.
func (k Kind) Followed() bool {
	shape, _ := refs.ShapeOf(refs.GroupKind(k), refs.Object(nil))
	return shape.Followed
}
