package drill

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
)

// CrashOn has pods crash on one value of db. It ends all that Also has said.
func (d Drill) CrashOn(value string) {
	d.Kubelet = nil
	d.Also(kubelet.Crashes, Holding("db/a", value))
}

// Also says what the pods that match do, despite all that was said before, until it is undone.
func (d Drill) Also(app fake.App, match func(fake.Start) bool) (undo func()) {
	former, isUndone := d.Kubelet, false
	d.Kubelet = func(start fake.Start) fake.App {
		switch {
		case !isUndone && match(start):
			return app
		case former == nil:
			return kubelet.Works
		}
		return former(start)
	}
	return func() { isUndone = true }
}

// AnyPod matches all.
func AnyPod(fake.Start) bool { return true }

// Holding matches the pods that have a value of a key, such as "db/a".
func Holding(key, value string) func(fake.Start) bool {
	return func(s fake.Start) bool { return s.Values[key] == value }
}

// Of matches the pods of a workload.
func Of(workload string) func(fake.Start) bool {
	return func(s fake.Start) bool { return s.Workload == workload }
}

// Named matches one pod.
func Named(pod string) func(fake.Start) bool {
	return func(s fake.Start) bool { return s.Pod.Name == pod }
}

// Runs matches the pods of an image.
func Runs(image string) func(fake.Start) bool {
	return func(s fake.Start) bool { return s.Image == image }
}

// NewPods matches those that are created from now on.
func (d Drill) NewPods() func(fake.Start) bool {
	old := map[types.UID]bool{}
	for _, id := range d.IDs("Pod") {
		old[d.Get(id).GetUID()] = true
	}
	return func(s fake.Start) bool { return !old[d.Get("Pod/"+s.Pod.Name).GetUID()] }
}

// All matches the pods that each of some do.
func All(matches ...func(fake.Start) bool) func(fake.Start) bool {
	return func(s fake.Start) bool {
		return !slices.ContainsFunc(matches, func(match func(fake.Start) bool) bool { return !match(s) })
	}
}
