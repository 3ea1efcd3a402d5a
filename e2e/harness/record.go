package harness

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
)

// Record creates a pod in a namespace that has no other, and returns each status that it has in a case.
// If enough is not nil, it goes on beyond the case's Length until that is content, or for two minutes.
// An obstacle that ends is taken to be the missing key "password" of the Secret db.
func (c *Cluster) Record(t testing.TB, namespace string, spec corev1.PodSpec, of kubelet.Case, enough func(kubelet.Recording) bool) (recording kubelet.Recording) {
	t.Helper()
	pods := c.Clientset.CoreV1().Pods(namespace)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db"}}
	must(t, c.Client.Create(t.Context(), secret))
	pod, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "recorded"}, Spec: spec}, metav1.CreateOptions{})
	must(t, err)
	start := time.Now()
	changes, err := pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: pod.ResourceVersion})
	must(t, err)
	defer changes.Stop()
	var mend, end <-chan time.Time
	for giveUp, records := time.After(of.Length+2*patience), true; ; {
		select {
		case change := <-changes.ResultChan():
			seen, isPod := change.Object.(*corev1.Pod)
			if !isPod {
				t.Fatalf("the watch ended with %v", change.Object)
			}
			if change.Type == watch.Deleted {
				return recording
			}
			seen.Spec = spec // The defaults would bury it.
			if records {
				recording = append(recording, kubelet.Moment{At: time.Since(start), Pod: seen})
			}
			if end == nil && of.Begins(seen) {
				if end = time.After(of.Length); of.App.ObstacleFor > 0 {
					mend = time.After(of.App.ObstacleFor)
				}
			}
		case <-mend:
			secret.StringData = map[string]string{"password": "added"}
			must(t, c.Client.Update(t.Context(), secret))
		case <-end:
			if enough != nil && !enough(recording) && time.Since(start) < patience {
				end = time.After(pollInterval)
				continue
			}
			var options metav1.DeleteOptions
			if records = of.Deleted; !records {
				options.GracePeriodSeconds = new(int64(1))
			}
			must(t, pods.Delete(t.Context(), pod.Name, options))
		case <-giveUp:
			t.Fatal("the pod has not started, or has not gone")
		}
	}
}
