package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// fields is part of a JSON merge patch.
type fields = map[string]any

// patch changes an object only if it is still as it was read, and returns its
// new resourceVersion.
func (c *Client) patch(ctx context.Context, id cluster.Identity, metadata, rest fields) (string, error) {
	metadata["resourceVersion"] = id.ResourceVersion
	rest["metadata"] = metadata
	body, err := json.Marshal(rest)
	if err != nil {
		return "", err
	}
	object, err := c.metadata.Resource(resourceOf(id.Kind)).Namespace(id.Namespace).
		Patch(ctx, id.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: marks.FieldManager})
	if err != nil {
		return "", explainFor(err, "patch", id.Key)
	}
	return object.ResourceVersion, nil
}

// SetLiveHash rolls a workload.
func (c *Client) SetLiveHash(ctx context.Context, workload cluster.Identity, hash string) error {
	template := fields{"metadata": fields{"annotations": fields{marks.LiveHash: hash}}}
	_, err := c.patch(ctx, workload, fields{}, fields{"spec": fields{"template": template}})
	return err
}

// SetFinalizers replaces an object's finalizers, and returns its new resourceVersion.
func (c *Client) SetFinalizers(ctx context.Context, id cluster.Identity, finalizers []string) (string, error) {
	return c.patch(ctx, id, fields{"finalizers": finalizers}, fields{})
}

// Delete removes an object only if it is still as it was read. It is no error
// if it is gone already.
func (c *Client) Delete(ctx context.Context, id cluster.Identity) error {
	err := c.metadata.Resource(resourceOf(id.Kind)).Namespace(id.Namespace).Delete(ctx, id.Name,
		metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &id.UID, ResourceVersion: &id.ResourceVersion}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return explainFor(err, "delete", id.Key)
}

// Restore creates a deleted object again, without its finalizers.
func (c *Client) Restore(ctx context.Context, backup *Backup) error {
	object := backup.whole.DeepCopy()
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "finalizers"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	return c.create(ctx, backup.Key, object)
}

func (c *Client) create(ctx context.Context, key cluster.Key, object *unstructured.Unstructured) error {
	_, err := c.objects.Resource(resourceOf(key.Kind)).Namespace(key.Namespace).
		Create(ctx, object, metav1.CreateOptions{FieldManager: marks.FieldManager})
	return explainFor(err, "create", key)
}

// OwnSecret is a Secret that the cluster side makes.
type OwnSecret struct {
	Namespace, Name string
	Type            string
	// Label is set to "true", and marks the Secret as keyturn's.
	Label string
	// Annotations that are empty are removed.
	Annotations map[string]string
	Owner       *cluster.Identity
	Data        map[string][]byte
}

// Save creates the Secret, or changes existing into it. Labels and annotations
// that others have added stay; keys do not.
func (c *Client) Save(ctx context.Context, secret OwnSecret, existing *cluster.Object) error {
	labels := map[string]string{secret.Label: "true", "app.kubernetes.io/managed-by": marks.FieldManager}
	var owners []metav1.OwnerReference
	if owner := secret.Owner; owner != nil {
		owners = append(owners, metav1.OwnerReference{
			APIVersion: cluster.KindNamed(owner.Kind).APIVersion(), Kind: owner.Kind, Name: owner.Name, UID: owner.UID,
		})
	}
	if existing != nil {
		return c.change(ctx, secret, labels, owners, existing)
	}
	annotations := maps.Clone(secret.Annotations)
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: string(refs.Secret)},
		ObjectMeta: metav1.ObjectMeta{Name: secret.Name, Labels: labels, Annotations: annotations, OwnerReferences: owners},
		Type:       corev1.SecretType(secret.Type),
		Data:       secret.Data,
	})
	if err != nil {
		return err
	}
	key := cluster.Key{Namespace: secret.Namespace, Kind: string(refs.Secret), Name: secret.Name}
	return c.create(ctx, key, &unstructured.Unstructured{Object: content})
}

func (c *Client) change(ctx context.Context, secret OwnSecret, labels map[string]string, owners []metav1.OwnerReference, existing *cluster.Object) error {
	// In a merge patch, null removes a key.
	data, annotations := map[string][]byte{}, map[string]*string{}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(existing.Data)), maps.Keys(secret.Data)) {
		data[key] = secret.Data[key]
	}
	for key, value := range secret.Annotations {
		if annotations[key] = nil; value != "" {
			annotations[key] = &value
		}
	}
	metadata := fields{"labels": labels, "annotations": annotations}
	if secret.Owner != nil && secret.Owner.UID != existing.Owner {
		metadata["ownerReferences"] = owners
	}
	_, err := c.patch(ctx, existing.Identity, metadata, fields{"data": data})
	return err
}
