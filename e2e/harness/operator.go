package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const revisionLabel = "rollouts-pod-template-hash"

// Operate stands in for the controller of a custom kind in one namespace, until
// the test ends. Each object gets one pod, from a ReplicaSet for each version of
// the pod template at a path. Of a Rollout it knows workloadRef, steps (taken as
// one pause with a canary), and status.promoteFull and status.abort.
func (c *Cluster) Operate(t testing.TB, namespace string, kind schema.GroupVersionKind, templatePath ...string) {
	o := operator{client: client.NewNamespacedClient(c.Client, namespace), kind: kind, templatePath: templatePath}
	last := make(chan error)
	go func() {
		var failure error
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(2 * pollInterval) {
			if err := o.reconcileAll(ctx); ctx.Err() == nil {
				failure = err
			}
		}
		last <- failure
	}()
	t.Cleanup(func() {
		if err := <-last; err != nil && t.Failed() {
			t.Logf("the stand-in for the controller of %s: %v", kind.Kind, err)
		}
	})
}

type operator struct {
	client       client.Client
	kind         schema.GroupVersionKind
	templatePath []string
}

// operatedStatus has the names that Argo's CRD has.
type operatedStatus struct {
	Phase                      string `json:"phase,omitempty"`
	CurrentPodHash             string `json:"currentPodHash,omitempty"`
	StableRS                   string `json:"stableRS,omitempty"`
	WorkloadObservedGeneration string `json:"workloadObservedGeneration,omitempty"`
	Abort                      bool   `json:"abort,omitempty"`
	PromoteFull                bool   `json:"promoteFull,omitempty"`
	UpdatedReplicas            int32  `json:"updatedReplicas"`
}

func (o operator) reconcileAll(ctx context.Context) error {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(o.kind.GroupVersion().WithKind(o.kind.Kind + "List"))
	errs := []error{o.client.List(ctx, list)}
	for i := range list.Items {
		errs = append(errs, o.reconcile(ctx, &list.Items[i]))
	}
	return errors.Join(errs...)
}

func (o operator) reconcile(ctx context.Context, object *unstructured.Unstructured) error {
	var status operatedStatus
	var template corev1.PodTemplateSpec
	if err := errors.Join(decodeField(object, &status, "status"), decodeField(object, &template, o.templatePath...)); err != nil {
		return err
	}
	if name, refers, _ := unstructured.NestedString(object.Object, "spec", "workloadRef", "name"); refers {
		var deployment appsv1.Deployment
		if err := o.client.Get(ctx, client.ObjectKey{Name: name}, &deployment); err != nil {
			return err
		}
		template, status.WorkloadObservedGeneration = deployment.Spec.Template, strconv.FormatInt(deployment.Generation, 10)
	}
	sets, err := o.replicaSets(ctx, object, template)
	if err != nil {
		return err
	}
	steps, _, _ := unstructured.NestedSlice(object.Object, "spec", "strategy", "canary", "steps")
	status.advance(sets, len(steps) > 0)
	for _, set := range sets {
		var replicas int32
		if revision := set.Labels[revisionLabel]; revision == status.StableRS || revision == status.CurrentPodHash && !status.Abort {
			replicas = 1
		}
		if *set.Spec.Replicas != replicas {
			set.Spec.Replicas = &replicas
			err = errors.Join(err, o.client.Update(ctx, &set))
		}
	}
	return errors.Join(err, o.writeStatus(ctx, object, status))
}

// advance takes the ReplicaSets with the current one first.
func (s *operatedStatus) advance(sets []appsv1.ReplicaSet, pauses bool) {
	if current := sets[0].Labels[revisionLabel]; current != s.CurrentPodHash {
		s.CurrentPodHash, s.Abort, s.PromoteFull = current, false, false
	}
	s.Phase, s.UpdatedReplicas = "Progressing", sets[0].Status.ReadyReplicas
	switch {
	case s.Abort:
		s.Phase = "Degraded"
	case s.UpdatedReplicas == 0:
	case pauses && !s.PromoteFull && s.StableRS != "" && s.StableRS != s.CurrentPodHash:
		s.Phase = "Paused"
	default:
		s.StableRS, s.PromoteFull = s.CurrentPodHash, false
		if !slices.ContainsFunc(sets[1:], func(old appsv1.ReplicaSet) bool { return old.Status.Replicas > 0 }) {
			s.Phase = "Healthy"
		}
	}
}

// replicaSets returns the one for the template, which it makes if need be, and then the owner's others.
func (o operator) replicaSets(ctx context.Context, owner *unstructured.Unstructured, template corev1.PodTemplateSpec) ([]appsv1.ReplicaSet, error) {
	text, err := json.Marshal(template)
	var list appsv1.ReplicaSetList
	if err := errors.Join(err, o.client.List(ctx, &list)); err != nil {
		return nil, err
	}
	revision := fmt.Sprintf("%08x", crc32.ChecksumIEEE(text))
	sets := slices.DeleteFunc(list.Items, func(set appsv1.ReplicaSet) bool { return !metav1.IsControlledBy(&set, owner) })
	if i := slices.IndexFunc(sets, func(set appsv1.ReplicaSet) bool { return set.Labels[revisionLabel] == revision }); i >= 0 {
		sets[0], sets[i] = sets[i], sets[0]
		return sets, nil
	}
	metav1.SetMetaDataLabel(&template.ObjectMeta, revisionLabel, revision)
	set := appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Name: owner.GetName() + "-" + revision, Labels: template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, o.kind)},
		},
		Spec: appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}
	err = o.client.Create(ctx, &set)
	return append([]appsv1.ReplicaSet{set}, sets...), err
}

// writeStatus leaves it to the API server to pass over one that has not changed.
func (o operator) writeStatus(ctx context.Context, object *unstructured.Unstructured, status operatedStatus) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return err
	}
	if fields["observedGeneration"] = object.GetGeneration(); o.kind == Rollout {
		fields["observedGeneration"] = strconv.FormatInt(object.GetGeneration(), 10)
	}
	object.Object["status"] = fields
	return o.client.Status().Update(ctx, object)
}

func decodeField[T any](object *unstructured.Unstructured, into *T, path ...string) error {
	fields, _, err := unstructured.NestedMap(object.Object, path...)
	return errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into))
}
