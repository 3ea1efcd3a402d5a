package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// Start is what a pod was given when it started.
type Start struct {
	Pod    string
	Labels map[string]string
	// Env holds the variables of all its containers.
	Env map[string]string
	// Files maps "volume/path" to content, for Secret and ConfigMap volumes.
	Files map[string]string
}

// resolver reads a pod's Secrets and ConfigMaps. It does not use keyturn's
// table of references, so that a gap in that table shows.
type resolver struct {
	ctx       context.Context
	client    kubernetes.Interface
	namespace string
	start     Start
	// err is the first reason why the pod cannot start.
	err error
}

type source struct {
	isSecret bool
	name     string
	optional *bool
}

var errMount = errors.New("a volume cannot be mounted")

func resolve(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) (Start, error) {
	r := resolver{ctx: ctx, client: client, namespace: pod.Namespace,
		start: Start{Pod: pod.Name, Labels: pod.Labels, Env: map[string]string{}, Files: map[string]string{}}}
	for _, volume := range pod.Spec.Volumes {
		r.volume(volume)
	}
	if r.err != nil {
		return r.start, fmt.Errorf("%w: %w", errMount, r.err)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		r.environment(container)
	}
	return r.start, r.err
}

func (r *resolver) environment(container corev1.Container) {
	for _, from := range container.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			r.copy(r.start.Env, from.Prefix, source{true, ref.Name, ref.Optional})
		}
		if ref := from.ConfigMapRef; ref != nil {
			r.copy(r.start.Env, from.Prefix, source{false, ref.Name, ref.Optional})
		}
	}
	for _, env := range container.Env {
		if env.ValueFrom == nil {
			r.start.Env[env.Name] = env.Value
			continue
		}
		if ref := env.ValueFrom.SecretKeyRef; ref != nil {
			r.copy(r.start.Env, "", source{true, ref.Name, ref.Optional}, corev1.KeyToPath{Key: ref.Key, Path: env.Name})
		}
		if ref := env.ValueFrom.ConfigMapKeyRef; ref != nil {
			r.copy(r.start.Env, "", source{false, ref.Name, ref.Optional}, corev1.KeyToPath{Key: ref.Key, Path: env.Name})
		}
	}
}

func (r *resolver) volume(volume corev1.Volume) {
	prefix := volume.Name + "/"
	if v := volume.Secret; v != nil {
		r.copy(r.start.Files, prefix, source{true, v.SecretName, v.Optional}, v.Items...)
	}
	if v := volume.ConfigMap; v != nil {
		r.copy(r.start.Files, prefix, source{false, v.Name, v.Optional}, v.Items...)
	}
	if volume.Projected == nil {
		return
	}
	for _, projection := range volume.Projected.Sources {
		if v := projection.Secret; v != nil {
			r.copy(r.start.Files, prefix, source{true, v.Name, v.Optional}, v.Items...)
		}
		if v := projection.ConfigMap; v != nil {
			r.copy(r.start.Files, prefix, source{false, v.Name, v.Optional}, v.Items...)
		}
	}
}

// copy puts the items of a source, or with none all of its keys, into values.
func (r *resolver) copy(values map[string]string, prefix string, from source, items ...corev1.KeyToPath) {
	if r.err != nil {
		return
	}
	optional := ptr.Deref(from.optional, false)
	data, err := r.read(from)
	if err != nil && (!optional || !apierrors.IsNotFound(err)) {
		r.err = err
		return
	}
	if len(items) == 0 {
		for key, value := range data {
			values[prefix+key] = value
		}
	}
	for _, item := range items {
		if value, found := data[item.Key]; found {
			values[prefix+item.Path] = value
		} else if !optional {
			r.err = fmt.Errorf("%q has no key %q", from.name, item.Key)
		}
	}
}

func (r *resolver) read(from source) (map[string]string, error) {
	data := map[string]string{}
	var binary map[string][]byte
	if from.isSecret {
		secret, err := r.client.CoreV1().Secrets(r.namespace).Get(r.ctx, from.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		binary = secret.Data
	} else {
		configMap, err := r.client.CoreV1().ConfigMaps(r.namespace).Get(r.ctx, from.name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		binary = configMap.BinaryData
		maps.Copy(data, configMap.Data)
	}
	for key, value := range binary {
		data[key] = string(value)
	}
	return data, nil
}
