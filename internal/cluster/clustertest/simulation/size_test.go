package simulation_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/drill"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/cluster/decide/rules"
	"keyturn.dev/keyturn/internal/cluster/observe/kube"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// The record of a small namespace that has seen many rotations is blown up to 5,000 Secrets, of which
// 500 have a Deployment each. Each of those is in the middle of a move, and has left a version lately.
func TestTheRecordOfFiveThousandSecretsFitsInHalfOfEtcd(t *testing.T) {
	const secrets, workloads, etcdLimit, versionsKept = 5000, 500, 3 << 19, 3
	n := fake.New(t).Namespace("apps")
	n.Annotate("Namespace/apps", "live-pin", db)
	n.Set(db, key, "0")
	n.Deploy("Deployment/web", "", fake.Mount(db))
	syncer := n.NewSyncer()
	for i := range 5 {
		syncer.Run(20 * time.Minute)
		n.Set(db, key, fmt.Sprint(i+1))
	}
	syncer.Run(10 * time.Second)
	small := n.Peek().Rotations.Record
	versions, place, roll := small.State.Objects[secret(db)], small.State.Readers["Deployment/web"], small.State.History[1]
	if place.Move.Phase != rules.Moving || len(place.Left) == 0 || len(versions.Passed) < versionsKept {
		t.Fatalf("the small record is not as full as it should be: %+v", small.State)
	}
	large := small
	large.State.Objects, large.State.Readers, large.State.History = map[marks.Name]rules.Versions{}, map[string]rules.Place{}, nil
	versions.Passed = versions.Passed[:versionsKept]
	for i := range secrets {
		name, workload := secret(fmt.Sprintf("checkout-credentials-%04d", i)), fmt.Sprintf("Deployment/checkout-service-%04d", i)
		if large.State.Objects[name] = (rules.Versions{Current: versions.Passed[versionsKept-1], Passed: versions.Passed}); i >= workloads {
			continue
		}
		pins := copies.Pins{name: versions.Current}
		place.Pins, place.Move.From, place.Move.To, place.Left = pins, pins, pins, []rules.Left{{Pins: pins, At: place.Left[0].At}}
		large.State.Objects[name], large.State.Readers[workload] = versions, place
		large.State.Paces[workload] = small.State.Paces["Deployment/web"]
		if roll.Workload, roll.Changes[0].Object = workload, name; i < workloads/2 {
			large.State.History = append(large.State.History, roll)
		}
	}
	text, err := json.Marshal(kube.NewRotations(large))
	if t.Logf("%d bytes", len(text)); err != nil || len(text) > etcdLimit/2 {
		t.Errorf("it has %d bytes, and half of etcd's limit is %d: %v", len(text), etcdLimit/2, err)
	}
}

// In an outage each workload tries the versions that it has lately left, one object after the other.
func TestTheRecordGrowsNoFasterThanItsPinsInAnOutage(t *testing.T) {
	t.Parallel()
	const workload, mostPerPin = "Deployment/checkout-service", 500
	for _, count := range []int{1, 3, 12} {
		in := drill.New(t)
		var names []string
		for i := range count {
			names = append(names, fmt.Sprintf("checkout-credentials-%d", i))
			in.Set(names[i], key, "0")
		}
		in.Add(workload, 1, "", names...)
		for _, name := range names {
			in.Set(name, key, "1")
		}
		in.Pass(10 * time.Minute)
		in.Also(kubelet.Crashes, drill.AnyPod)
		size, tries := 0, 0
		for range 90 {
			in.Pass(time.Minute)
			place := in.Peek().Rotations.State.Readers[workload]
			text, err := json.Marshal(place)
			clustertest.Must(t, err)
			size, tries = max(size, len(text)), max(tries, len(place.Tried))
		}
		if t.Logf("%d pins: %d bytes", count, size); tries < count || size > count*mostPerPin {
			t.Errorf("with %d pins it made %d tries and took %d bytes, want a try for each pin, and at most %d bytes for each", count, tries, size, mostPerPin)
		}
	}
}
