package kube

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// CacheOptions says what a Cache watches.
type CacheOptions struct {
	// Namespaces is [""] for all.
	Namespaces []string
	// Resync is how often everything is listed again, in case an event was missed.
	Resync time.Duration
	// Needs returns the objects under which Needing finds a workload.
	Needs func(cluster.Holder) []marks.Name
	// OnError hears of each list or watch that fails. It is tried again.
	OnError func(error)
}

// Cache watches holders, and the metadata of Secrets and ConfigMaps. A kind
// that cannot be listed does not stop the others.
type Cache struct {
	metas   []*feed[cluster.Meta]
	holders []*feed[cluster.Holder]
}

const (
	needsIndex     = "needs"
	publisherIndex = "publishes"
)

func indexKey(namespace string, name marks.Name) string { return namespace + "/" + name.String() }

// NewCache returns a Cache that is empty until it is Run.
func (c *Client) NewCache(options CacheOptions) (*Cache, error) {
	needs := func(item any) (keys []string, _ error) {
		if h := valueOf[cluster.Holder](item); h.Follows() {
			for _, name := range options.Needs(*h) {
				keys = append(keys, indexKey(h.Namespace, name))
			}
		}
		return keys, nil
	}
	publishes := func(item any) ([]string, error) {
		if m := valueOf[cluster.Meta](item); m.PublishCA != "" {
			return []string{indexKey(m.Namespace, m.Sibling(m.PublishCA))}, nil
		}
		return nil, nil
	}
	watched := &Cache{}
	var errs []error
	for _, namespace := range options.Namespaces {
		for _, kind := range cluster.ObjectKinds {
			f := c.metaFeed(kind, namespace)
			errs = append(errs, f.init(options, cache.Indexers{publisherIndex: publishes}))
			watched.metas = append(watched.metas, f)
		}
		for _, kind := range cluster.HolderKinds {
			f := c.holderFeed(kind, namespace)
			errs = append(errs, f.init(options, cache.Indexers{needsIndex: needs}))
			watched.holders = append(watched.holders, f)
		}
	}
	return watched, errors.Join(errs...)
}

func (c *Client) metaFeed(kind refs.Kind, namespace string) *feed[cluster.Meta] {
	return &feed[cluster.Meta]{
		kind: string(kind), namespace: namespace,
		list:     func(ctx context.Context) ([]cluster.Meta, string, error) { return c.listMetas(ctx, kind, namespace) },
		watch:    c.streams.metadata.Resource(resourceOf(string(kind))).Namespace(namespace).Watch,
		identity: func(m *cluster.Meta) *cluster.Identity { return &m.Identity },
		convert: func(object any) (cluster.Meta, bool) {
			if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
				return cluster.MetaOf(kind, partial), true
			}
			return cluster.Meta{}, false
		},
	}
}

func (c *Client) holderFeed(kind cluster.Kind, namespace string) *feed[cluster.Holder] {
	return &feed[cluster.Holder]{
		kind: kind.Kind, namespace: namespace,
		list: func(ctx context.Context) ([]cluster.Holder, string, error) {
			return c.listHolders(ctx, kind, namespace)
		},
		watch:    c.streams.objects.Resource(kind.Resource()).Namespace(namespace).Watch,
		identity: func(h *cluster.Holder) *cluster.Identity { return &h.Identity },
		convert: func(object any) (cluster.Holder, bool) {
			if whole, ok := object.(*unstructured.Unstructured); ok {
				return cluster.HolderOf(kind, whole), true
			}
			return cluster.Holder{}, false
		},
	}
}

// Run watches until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, f := range c.metas {
		running.Go(func() { f.informer.RunWithContext(ctx) })
	}
	for _, f := range c.holders {
		running.Go(func() { f.informer.RunWithContext(ctx) })
	}
	running.Wait()
}

// Handlers hear of each change, with nil for the side that does not exist.
// They must not change what they are given.
type Handlers struct {
	Meta   func(before, after *cluster.Meta)
	Holder func(before, after *cluster.Holder)
}

// Notify tells handlers of all that the cache holds and then of each change. It
// returns once they have heard of every kind that could be listed.
func (c *Cache) Notify(ctx context.Context, handlers Handlers) error {
	var heard []cache.InformerSynced
	err := errors.Join(notifyAll(c.metas, handlers.Meta, &heard), notifyAll(c.holders, handlers.Holder, &heard))
	if err == nil && !cache.WaitForCacheSync(ctx.Done(), heard...) {
		return ctx.Err()
	}
	return err
}

func notifyAll[T any](feeds []*feed[T], handle func(before, after *T), heard *[]cache.InformerSynced) error {
	for _, f := range feeds {
		registration, err := f.notify(handle)
		if err != nil {
			return err
		}
		*heard = append(*heard, func() bool { return registration.HasSynced() || f.failure.Load() != nil })
	}
	return nil
}

// Unlisted says why a kind in a namespace, or with "" in any, is not up to date.
func (c *Cache) Unlisted(namespace string) []error {
	return append(unlistedIn(c.metas, namespace), unlistedIn(c.holders, namespace)...)
}

func unlistedIn[T any](feeds []*feed[T], namespace string) (errs []error) {
	for _, f := range feeds {
		if err := f.unlisted(); err != nil && (namespace == "" || f.covers(namespace)) {
			errs = append(errs, err)
		}
	}
	return errs
}

func lookUp[T any](feeds []*feed[T], namespace, index, key string) (values []T) {
	for _, f := range feeds {
		if f.covers(namespace) {
			values = append(values, f.indexed(index, key)...)
		}
	}
	return values
}

// Inventory returns what a namespace held a moment ago.
func (c *Cache) Inventory(namespace string) *cluster.Inventory {
	unlisted := c.Unlisted(namespace)
	objects := lookUp(c.metas, namespace, cache.NamespaceIndex, namespace)
	holders := lookUp(c.holders, namespace, cache.NamespaceIndex, namespace)
	return cluster.Gather(namespace, objects, holders, unlisted)[0]
}

// Needing returns the following workloads that need an object.
func (c *Cache) Needing(namespace string, name marks.Name) []cluster.Holder {
	return lookUp(c.holders, namespace, needsIndex, indexKey(namespace, name))
}

// Publishers returns the Secrets that ask for their CA to be published as name.
func (c *Cache) Publishers(namespace, name string) []cluster.Meta {
	return lookUp(c.metas, namespace, publisherIndex, indexKey(namespace, marks.Name{Kind: refs.Secret, Name: name}))
}
