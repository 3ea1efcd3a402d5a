package fake

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
)

func TestNoFieldOfAStatusIsLost(t *testing.T) {
	spec := &corev1.PodSpec{InitContainers: []corev1.Container{{Name: "init"}}, Containers: []corev1.Container{{Name: "app", Image: "app:1"}}}
	for _, app := range []App{kubelet.Works, kubelet.Crashes, kubelet.NoImage, kubelet.Unschedulable} {
		pod := kubelet.NewPod(spec, Epoch)
		for second := range 60 {
			now := Epoch.Add(time.Duration(second) * time.Second)
			if second == 50 {
				pod.Evict(now)
			}
			pod.Advance(now, func() App { return app })
			var got corev1.PodStatus
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(statusFields(pod.Status()), &got); err != nil || !equality.Semantic.DeepEqual(got, pod.Status()) {
				t.Fatalf("got %+v, %v\nwant %+v", got, err, pod.Status())
			}
		}
	}
}
