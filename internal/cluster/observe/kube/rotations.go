package kube

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/store/record"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// RotationRecords is keyturn's own resource. One can be large, so it never goes through unstructured form.
var RotationRecords = schema.GroupVersionResource{Group: record.Group, Version: record.Version, Resource: record.Resource}

func atRecords(request *rest.Request, namespace string) *rest.Request {
	return request.AbsPath(pathOf(RotationRecords.GroupVersion())).NamespaceIfScoped(namespace, namespace != "").Resource(record.Resource)
}

func body(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	text, _ := result.Raw() // Error has the server's own words.
	return text, result.Error()
}

func (c *Client) listRotations(ctx context.Context, namespace string, options metav1.ListOptions, add func(cluster.Record)) (metav1.ListInterface, error) {
	text, err := body(ctx, atRecords(c.raw.Get(), namespace).VersionedParams(&options, metav1.ParameterCodec))
	var page struct {
		metav1.ListMeta `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}
	if err == nil {
		err = json.Unmarshal(text, &page)
	}
	for i := 0; err == nil && i < len(page.Items); i++ {
		var r *cluster.Rotations
		if r, err = cluster.RotationsOf(page.Items[i]); err == nil {
			add(r)
		}
	}
	return &page.ListMeta, err
}

// Rotations returns a namespace's RotationRecord, or nil if it has none.
func (c *Client) Rotations(ctx context.Context, namespace string) (*cluster.Rotations, error) {
	text, err := body(ctx, atRecords(c.raw.Get(), namespace).Name(record.Name))
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, explain(err, "get", RotationRecords, cluster.Key{Namespace: namespace, Name: record.Name})
	}
	return cluster.RotationsOf(text)
}

// largeRecord is etcd's default limit on a request, less room for an object's metadata.
const largeRecord = 1500 << 10

// SaveRotations creates a namespace's RotationRecord, or changes existing into it if that is still as it was read.
// Labels and annotations that others have added stay.
func (c *Client) SaveRotations(ctx context.Context, namespace string, r record.Record, existing *cluster.Rotations) (*cluster.Rotations, error) {
	verb, request := "create", c.raw.Post().SetHeader("Content-Type", "application/json")
	text, err := json.Marshal(NewRotations(r))
	if existing != nil {
		verb, request = "patch", c.raw.Patch(types.JSONPatchType).Name(record.Name)
		text, err = json.Marshal(patchOf(r.Compact(), existing))
	}
	size := len(text)
	if err == nil {
		text, err = body(ctx, atRecords(request, namespace).Param("fieldManager", marks.FieldManager).SetHeader("Accept", acceptMetadata).Body(text))
	}
	if err != nil && size > largeRecord {
		err = fmt.Errorf("%w; it has %d KiB, and etcd takes 1536 by default; pin fewer objects with %s, or spread the workloads over more namespaces", err, size>>10, marks.LivePin)
	}
	if err != nil {
		return nil, explain(err, verb, RotationRecords, cluster.Key{Namespace: namespace, Name: record.Name})
	}
	saved, err := cluster.RotationsOf(text)
	if err == nil {
		saved.Record = r
		c.saved.Store(saved.Key, saved)
	}
	return saved, err
}

// WholeRotations is a RotationRecord as the API server has it.
type WholeRotations struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	record.Record
}

// NewRotations returns the RotationRecord that keyturn creates.
func NewRotations(r record.Record) WholeRotations {
	return WholeRotations{
		TypeMeta:   metav1.TypeMeta{APIVersion: record.APIVersion, Kind: record.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: record.Name, Labels: map[string]string{cluster.ManagedBy: marks.FieldManager}},
		Record:     r.Compact(),
	}
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func patchOf(r record.Record, existing *cluster.Rotations) []operation {
	return []operation{
		{"replace", "/metadata/resourceVersion", existing.ResourceVersion},
		{"add", "/spec", r.Spec}, {"add", "/state", r.State}, {"add", "/status", r.Status},
	}
}
