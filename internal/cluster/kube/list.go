package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// pageSize is small because even a Secret's metadata can be large: kubectl
// keeps a second copy of the values there.
const pageSize = 100

// pages calls fetch until it has had a whole list. The list is as of now, never
// from a server's lagging cache, and its resourceVersion is returned.
func pages(kind, namespace string, fetch func(metav1.ListOptions) (metav1.ListInterface, error)) (string, error) {
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := fetch(options)
		if err != nil {
			return "", explainFor(err, "list", cluster.Key{Namespace: namespace, Kind: kind})
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

func (c *Client) listMetas(ctx context.Context, kind refs.Kind, namespace string) (metas []cluster.Meta, version string, err error) {
	version, err = pages(string(kind), namespace, func(options metav1.ListOptions) (metav1.ListInterface, error) {
		page, err := c.metadata.Resource(resourceOf(string(kind))).Namespace(namespace).List(ctx, options)
		for i := 0; err == nil && i < len(page.Items); i++ {
			metas = append(metas, cluster.MetaOf(kind, &page.Items[i]))
		}
		return page, err
	})
	return metas, version, err
}

func (c *Client) listHolders(ctx context.Context, kind cluster.Kind, namespace string) (holders []cluster.Holder, version string, err error) {
	version, err = pages(kind.Kind, namespace, func(options metav1.ListOptions) (metav1.ListInterface, error) {
		page, err := c.objects.Resource(kind.Resource()).Namespace(namespace).List(ctx, options)
		for i := 0; err == nil && i < len(page.Items); i++ {
			holders = append(holders, cluster.HolderOf(kind, &page.Items[i]))
		}
		return page, err
	})
	return holders, version, err
}

// Metas lists one kind in a namespace, or with "" in all.
func (c *Client) Metas(ctx context.Context, kind refs.Kind, namespace string) ([]cluster.Meta, error) {
	metas, _, err := c.listMetas(ctx, kind, namespace)
	return metas, err
}

// Workloads lists the kinds that sync can roll in a namespace, or with "" in all.
func (c *Client) Workloads(ctx context.Context, namespace string) ([]cluster.Holder, error) {
	var all []cluster.Holder
	for _, kind := range cluster.HolderKinds {
		if !kind.Followed() {
			continue
		}
		holders, _, err := c.listHolders(ctx, kind, namespace)
		if err != nil {
			return nil, err
		}
		all = append(all, holders...)
	}
	return all, nil
}

// Certificates lists the TLS Secrets of a namespace, less their private keys.
func (c *Client) Certificates(ctx context.Context, namespace string) ([]*cluster.Object, error) {
	var all []*cluster.Object
	_, err := pages(string(refs.Secret), namespace, func(options metav1.ListOptions) (metav1.ListInterface, error) {
		options.FieldSelector = "type=" + string(corev1.SecretTypeTLS)
		page, err := c.objects.Resource(resourceOf(string(refs.Secret))).Namespace(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			secret, err := objectOf(refs.Secret, &page.Items[i])
			if err != nil {
				return nil, err
			}
			delete(secret.Data, refs.TLSKey)
			all = append(all, secret)
		}
		return page, nil
	})
	return all, err
}

// Inventory lists a namespace. What fails is in its Unlisted.
func (c *Client) Inventory(ctx context.Context, namespace string) *cluster.Inventory {
	return c.Inventories(ctx, namespace)[0]
}

// Inventories lists a namespace, or with "" each one that holds anything.
func (c *Client) Inventories(ctx context.Context, namespace string) []*cluster.Inventory {
	var objects []cluster.Meta
	var holders []cluster.Holder
	var errs []error
	for _, kind := range cluster.ObjectKinds {
		listed, err := c.Metas(ctx, kind, namespace)
		objects, errs = append(objects, listed...), append(errs, err)
	}
	for _, kind := range cluster.HolderKinds {
		listed, _, err := c.listHolders(ctx, kind, namespace)
		holders, errs = append(holders, listed...), append(errs, err)
	}
	return cluster.Gather(namespace, objects, holders, slices.DeleteFunc(errs, func(err error) bool { return err == nil }))
}
