// Package kube is the cluster side's thin client. It turns API objects into
// the records of package cluster, makes the few kinds of write that there are,
// and decides nothing.
package kube

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
	"keyturn.dev/keyturn/internal/shared/version"
)

// requestTimeout keeps a request that is never answered from holding a worker.
const requestTimeout = time.Minute

// Client reads from the API server, never from a cache.
type Client struct {
	api
	// streams has no timeout, for watches.
	streams   api
	discovery *discovery.DiscoveryClient
}

type api struct {
	objects  dynamic.Interface
	metadata metadata.Interface
}

// New returns a Client. It makes no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = "keyturn/" + version.String()
	// The server's priority and fairness paces clients better than they can.
	config.QPS = -1
	// Its warnings are about the workloads' own specs, which keyturn did not write.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	timeout := config.Timeout
	if timeout == 0 {
		timeout = requestTimeout
	}
	c := &Client{}
	var errs [5]error
	config.Timeout = 0
	c.streams.objects, errs[0] = dynamic.NewForConfig(config)
	c.streams.metadata, errs[1] = metadata.NewForConfig(config)
	config.Timeout = timeout
	c.objects, errs[2] = dynamic.NewForConfig(config)
	c.metadata, errs[3] = metadata.NewForConfig(config)
	c.discovery, errs[4] = discovery.NewDiscoveryClientForConfig(config)
	return c, errors.Join(errs[:]...)
}

func resourceOf(kind string) schema.GroupVersionResource { return cluster.KindNamed(kind).Resource() }

// KeyOf places a Secret or a ConfigMap in a namespace.
func KeyOf(namespace string, name marks.Name) cluster.Key {
	return cluster.Key{Namespace: namespace, Kind: string(name.Kind), Name: name.Name}
}

// get returns nil if there is no such object.
func (c *Client) get(ctx context.Context, key cluster.Key) (*unstructured.Unstructured, error) {
	object, err := c.objects.Resource(resourceOf(key.Kind)).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, explainFor(err, "get", key)
}

// Holder returns a pod or a workload, or nil if there is none.
func (c *Client) Holder(ctx context.Context, key cluster.Key) (*cluster.Holder, error) {
	object, err := c.get(ctx, key)
	if object == nil || err != nil {
		return nil, err
	}
	return new(cluster.HolderOf(cluster.KindNamed(key.Kind), object)), nil
}

// Object returns a Secret or a ConfigMap with its values, or nil if there is none.
func (c *Client) Object(ctx context.Context, key cluster.Key) (*cluster.Object, error) {
	backup, err := c.Backup(ctx, key)
	if backup == nil {
		return nil, err
	}
	return backup.Object, nil
}

// Backup is an object, with all that it takes to create it again.
type Backup struct {
	*cluster.Object
	whole *unstructured.Unstructured
}

// Backup returns nil if there is no such object.
func (c *Client) Backup(ctx context.Context, key cluster.Key) (*Backup, error) {
	whole, err := c.get(ctx, key)
	if whole == nil || err != nil {
		return nil, err
	}
	object, err := objectOf(refs.Kind(key.Kind), whole)
	if err != nil {
		return nil, err
	}
	return &Backup{Object: object, whole: whole}, nil
}

func objectOf(kind refs.Kind, whole *unstructured.Unstructured) (*cluster.Object, error) {
	var secret corev1.Secret
	var configMap corev1.ConfigMap
	switch {
	case kind == refs.Secret && runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, &secret) == nil:
		return cluster.FromSecret(&secret), nil
	case kind == refs.ConfigMap && runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, &configMap) == nil:
		return cluster.FromConfigMap(&configMap), nil
	}
	// The converter's own message can quote a value.
	return nil, errors.New("the server sent a malformed " + string(kind) + ", " + whole.GetName())
}

// Meta returns a Secret or a ConfigMap without its values, or nil if there is none.
func (c *Client) Meta(ctx context.Context, key cluster.Key) (*cluster.Meta, error) {
	object, err := c.metadata.Resource(resourceOf(key.Kind)).Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, explainFor(err, "get", key)
	}
	return new(cluster.MetaOf(refs.Kind(key.Kind), object)), nil
}

// NamespacePaused reports whether a namespace holds its rolls.
func (c *Client) NamespacePaused(ctx context.Context, name string) (bool, error) {
	resource := resourceOf("Namespace")
	namespace, err := c.metadata.Resource(resource).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, explain(err, Right{"get", resource.GroupResource()}, name, name)
	}
	return cluster.IsPaused(namespace), nil
}
