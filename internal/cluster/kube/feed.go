package kube

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"keyturn.dev/keyturn/internal/cluster"
)

// record lets an informer store a cluster.Meta or a cluster.Holder. It is
// never changed once made.
type record[T any] struct {
	id    *cluster.Identity
	value T
}

func (r *record[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (r *record[T]) DeepCopyObject() runtime.Object   { return r }
func (r *record[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: r.id.Namespace, Name: r.id.Name, UID: r.id.UID, ResourceVersion: r.id.ResourceVersion}
}

// feed keeps the records of one kind in one namespace, or in all, up to date.
// Unlike a stock informer it shrinks each page of a list as it arrives, so its
// memory does not depend on the size of the objects.
type feed[T any] struct {
	kind, namespace string
	list            func(context.Context) ([]T, string, error)
	watch           func(context.Context, metav1.ListOptions) (watch.Interface, error)
	// convert returns false for what is not an object from watch.
	convert  func(object any) (T, bool)
	identity func(*T) *cluster.Identity

	informer cache.SharedIndexInformer
	failure  atomic.Pointer[error]
}

func (f *feed[T]) wrap(value T) *record[T] {
	r := &record[T]{value: value}
	r.id = f.identity(&r.value)
	return r
}

func (f *feed[T]) init(options CacheOptions, indexers cache.Indexers) error {
	// Only the informer's own goroutines touch it, one after the other.
	var listed time.Time
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			values, version, err := f.list(ctx)
			if err != nil {
				f.failure.Store(&err)
				return nil, err
			}
			f.failure.Store(nil)
			listed = time.Now()
			list := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}
			for _, value := range values {
				list.Items = append(list.Items, f.wrap(value))
			}
			return list, nil
		},
		WatchFuncWithContext: func(ctx context.Context, watchOptions metav1.ListOptions) (watch.Interface, error) {
			seconds := int64((options.Resync - time.Since(listed)).Seconds())
			if seconds < 1 {
				// An informer lists again when its watch has expired.
				return nil, apierrors.NewResourceExpired("time to resync")
			}
			watchOptions.TimeoutSeconds = new(min(seconds+1, *watchOptions.TimeoutSeconds))
			w, err := f.watch(ctx, watchOptions)
			return w, explainFor(err, "watch", cluster.Key{Namespace: f.namespace, Kind: f.kind})
		},
	}
	indexers[cache.NamespaceIndex] = cache.MetaNamespaceIndexFunc
	f.informer = cache.NewSharedIndexInformerWithOptions(pagedOnly{source}, nil,
		cache.SharedIndexInformerOptions{Indexers: indexers, ObjectDescription: f.kind})
	err := f.informer.SetTransform(func(object any) (any, error) {
		if value, ok := f.convert(object); ok {
			return f.wrap(value), nil
		}
		return object, nil
	})
	if err != nil {
		return err
	}
	return f.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		if failure := f.failure.Load(); failure != nil {
			err = *failure
		}
		if ctx.Err() == nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			options.OnError(err)
		}
	})
}

// pagedOnly keeps the informer from asking for a streamed list instead.
type pagedOnly struct{ *cache.ListWatch }

func (pagedOnly) IsWatchListSemanticsUnSupported() bool { return true }

// unlisted says why the records cannot be relied on, or returns nil.
func (f *feed[T]) unlisted() error {
	if failure := f.failure.Load(); failure != nil {
		return *failure
	}
	if !f.informer.HasSynced() {
		return fmt.Errorf("%s are not listed yet", resourceOf(f.kind).GroupResource())
	}
	return nil
}

func (f *feed[T]) covers(namespace string) bool { return f.namespace == "" || f.namespace == namespace }

func (f *feed[T]) indexed(index, key string) []T {
	items, _ := f.informer.GetIndexer().ByIndex(index, key) // It fails only for an unknown index.
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = *valueOf[T](item)
	}
	return values
}

func valueOf[T any](item any) *T {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	return &item.(*record[T]).value
}

// notify calls handle for each record now and each change later, with nil for
// the side that does not exist.
func (f *feed[T]) notify(handle func(before, after *T)) (cache.ResourceEventHandlerRegistration, error) {
	return f.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { handle(nil, valueOf[T](item)) },
		UpdateFunc: func(before, after any) { handle(valueOf[T](before), valueOf[T](after)) },
		DeleteFunc: func(item any) { handle(valueOf[T](item), nil) },
	})
}
