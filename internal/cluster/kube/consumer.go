package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Consumer returns an object of any kind as JSON, or nil if it is certain that
// there is no such object.
func (c *Client) Consumer(ctx context.Context, namespace string, consumer marks.Consumer) ([]byte, error) {
	resource, namespaced, err := c.discover(ctx, consumer.GroupKind)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot find its kind: %w", err)
	case resource.Empty():
		return nil, nil
	case !namespaced:
		return nil, fmt.Errorf("it is not in a namespace, and keyturn reads nothing outside the copy's; if it is done with the copy, take it out of %s", marks.Consumers)
	}
	object, err := c.objects.Resource(resource).Namespace(namespace).Get(ctx, consumer.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return nil, nil
	case err != nil:
		return nil, explain(err, Right{"get", resource.GroupResource()}, namespace, consumer.Name)
	}
	return object.MarshalJSON()
}

// discover returns an empty resource if the server does not have the kind. It
// asks afresh, since a RESTMapper gives the same answer for a kind that is gone
// as for one whose API server is down.
func (c *Client) discover(ctx context.Context, kind refs.GroupKind) (_ schema.GroupVersionResource, namespaced bool, err error) {
	var none schema.GroupVersionResource
	versions := []string{"v1"}
	if kind.Group != "" {
		var group metav1.APIGroup
		err := c.discovery.RESTClient().Get().AbsPath("/apis", kind.Group).Do(ctx).Into(&group)
		if apierrors.IsNotFound(err) {
			return none, false, nil
		} else if err != nil {
			return none, false, err
		}
		versions = []string{group.PreferredVersion.Version}
		for _, version := range group.Versions {
			versions = append(versions, version.Version)
		}
	}
	for _, version := range versions {
		groupVersion := schema.GroupVersion{Group: kind.Group, Version: version}
		list, err := c.discovery.ServerResourcesForGroupVersion(groupVersion.String())
		if err != nil {
			return none, false, err
		}
		for _, resource := range list.APIResources {
			if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
				return groupVersion.WithResource(resource.Name), resource.Namespaced, nil
			}
		}
	}
	return none, false, nil
}
