// Package cluster describes what the cluster side knows of a cluster: small
// records made from API objects, with nothing in them that no decision needs.
//
// The packages below it decide (roll, bundle, gc, status), talk to the API
// server (kube), join the two (ops), and run that once (cli) or continuously
// (controller).
package cluster

import (
	"bytes"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Key names an object of any kind.
type Key struct{ Namespace, Kind, Name string }

// String gives "Deployment/web".
func (k Key) String() string { return k.Kind + "/" + k.Name }

// Identity tells one object, in one of its versions, from all others.
type Identity struct {
	Key
	UID             types.UID
	ResourceVersion string
	// Owner is the controlling owner, else the first one, else empty.
	Owner    types.UID
	Deleting bool
}

func identityOf(kind string, object metav1.Object) Identity {
	id := Identity{
		Key: Key{Namespace: object.GetNamespace(), Kind: kind, Name: object.GetName()},
		UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		Deleting: object.GetDeletionTimestamp() != nil,
	}
	for _, owner := range object.GetOwnerReferences() {
		if id.Owner == "" || owner.Controller != nil && *owner.Controller {
			id.Owner = owner.UID
		}
	}
	return id
}

// Meta is a Secret or a ConfigMap without its values. It keeps no annotation
// but keyturn's, because kubectl's last-applied one holds the values too.
type Meta struct {
	Identity
	Created    time.Time
	Finalizers []string
	// These are keyturn's annotations of the same names.
	Source, Current, Consumers, PublishCA, UnusedCAs string
	// These are keyturn's labels.
	Pinned, IsBaseline, IsBundle bool
	// HelmDeletes means that Helm owns the object and was not told to keep it.
	HelmDeletes bool
	TLSMarks
}

// MetaOf records the metadata of a Secret or a ConfigMap.
func MetaOf(kind refs.Kind, object metav1.Object) Meta {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	return Meta{
		Identity:    identityOf(string(kind), object),
		Created:     object.GetCreationTimestamp().UTC(),
		Finalizers:  object.GetFinalizers(),
		Source:      annotations[marks.Source],
		Current:     annotations[marks.Current],
		Consumers:   annotations[marks.Consumers],
		PublishCA:   annotations[marks.PublishCA],
		UnusedCAs:   annotations[marks.UnusedCAs],
		Pinned:      labels[marks.Pinned] == "true",
		IsBaseline:  labels[marks.Baseline] == "true",
		IsBundle:    labels[marks.CABundle] == "true",
		HelmDeletes: annotations[marks.HelmReleaseName] != "" && annotations[marks.HelmResourcePolicy] != marks.HelmKeep,
		TLSMarks:    tlsMarksOf(annotations),
	}
}

// ID gives the name by which pods in its namespace refer to the object.
func (m Meta) ID() marks.Name { return marks.Name{Kind: refs.Kind(m.Kind), Name: m.Name} }

// Sibling names another object of the same kind, such as its Source or Current.
func (m Meta) Sibling(name string) marks.Name { return marks.Name{Kind: refs.Kind(m.Kind), Name: name} }

// IsCopy reports whether the object is marked as a copy. Metadata cannot show
// that it is also immutable.
func (m Meta) IsCopy() bool { return m.Pinned && m.Source != "" }

// Object is a Secret or a ConfigMap with its values.
type Object struct {
	Meta
	Type      string
	Immutable bool
	Data      map[string][]byte
	// Written is when a writer of its values last wrote to it, to the second.
	Written time.Time
}

// FromSecret records a Secret.
func FromSecret(secret *corev1.Secret) *Object {
	return &Object{
		Meta: MetaOf(refs.Secret, secret), Type: string(secret.Type), Data: secret.Data,
		Immutable: secret.Immutable != nil && *secret.Immutable, Written: lastWritten(secret),
	}
}

// FromConfigMap records a ConfigMap. Its data and binaryData never share a key.
func FromConfigMap(configMap *corev1.ConfigMap) *Object {
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return &Object{
		Meta: MetaOf(refs.ConfigMap, configMap), Data: data,
		Immutable: configMap.Immutable != nil && *configMap.Immutable, Written: lastWritten(configMap),
	}
}

func lastWritten(object metav1.Object) time.Time {
	written := object.GetCreationTimestamp().Time
	for _, entry := range object.GetManagedFields() {
		if entry.Time == nil || entry.FieldsV1 == nil || !entry.Time.After(written) {
			continue
		}
		fields, _ := entry.FieldsV1.MarshalJSON()
		if slices.ContainsFunc([]string{`"f:data"`, `"f:stringData"`, `"f:binaryData"`}, func(field string) bool {
			return bytes.Contains(fields, []byte(field))
		}) {
			written = entry.Time.Time
		}
	}
	return written.UTC()
}

// DifferingKeys returns, sorted, the keys that the two do not have alike.
func (o *Object) DifferingKeys(other *Object) []string {
	var keys []string
	for key, value := range o.Data {
		if theirs, found := other.Data[key]; !found || !bytes.Equal(value, theirs) {
			keys = append(keys, key)
		}
	}
	for key := range other.Data {
		if _, found := o.Data[key]; !found {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
