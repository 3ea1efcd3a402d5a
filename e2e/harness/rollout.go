package harness

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AwaitRollout waits until every pod of "deployment/NAME", "statefulset/NAME"
// or "daemonset/NAME" is Ready and on its current template.
func (c *Cluster) AwaitRollout(t testing.TB, namespace, workload string) {
	t.Helper()
	kind, name, _ := strings.Cut(strings.ToLower(workload), "/")
	apps, ctx, get := c.Clientset.AppsV1(), t.Context(), metav1.GetOptions{}
	Eventually(t, func() (err error) {
		var generation, observed int64
		var want, all, updated, ready int32
		switch kind {
		case "deployment":
			var w *appsv1.Deployment
			if w, err = apps.Deployments(namespace).Get(ctx, name, get); err == nil {
				generation, observed = w.Generation, w.Status.ObservedGeneration
				want, all, updated, ready = *w.Spec.Replicas, w.Status.Replicas, w.Status.UpdatedReplicas, w.Status.ReadyReplicas
			}
		case "statefulset":
			var w *appsv1.StatefulSet
			if w, err = apps.StatefulSets(namespace).Get(ctx, name, get); err == nil {
				generation, observed = w.Generation, w.Status.ObservedGeneration
				want, all, updated, ready = *w.Spec.Replicas, w.Status.Replicas, w.Status.UpdatedReplicas, w.Status.ReadyReplicas
			}
		case "daemonset":
			var w *appsv1.DaemonSet
			if w, err = apps.DaemonSets(namespace).Get(ctx, name, get); err == nil {
				generation, observed = w.Generation, w.Status.ObservedGeneration
				want, all, updated, ready = w.Status.DesiredNumberScheduled, w.Status.CurrentNumberScheduled, w.Status.UpdatedNumberScheduled, w.Status.NumberReady
			}
		default:
			t.Fatalf("cannot wait for %q; write deployment/NAME, statefulset/NAME or daemonset/NAME", workload)
		}
		if err == nil && (observed != generation || all != want || updated != want || ready != want) {
			err = fmt.Errorf("%s wants %d pods and has %d, %d updated and %d ready, at generation %d of %d",
				workload, want, all, updated, ready, observed, generation)
		}
		return err
	})
}
