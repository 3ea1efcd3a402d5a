package roll_test

import (
	"context"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/ops"
)

// These are about one event that comes on top of another.

// twoSecrets is a pinnedWorld in which app00 reads db, and app01 db and tls.
func twoSecrets(t *testing.T) *world {
	w := pinnedWorld(t, "Deployment/app00")
	w.Set("tls", "a", "0")
	w.Deploy("Deployment/app01", "", wholeDB+","+wholeTLS)
	w.adopt()
	return w
}

func (w *world) crashOnAny(values ...string) {
	w.Kubelet = func(start fake.Start) fake.PodState {
		for _, value := range values {
			if start.Values["db/a"] == value || start.Values["tls/a"] == value {
				return fake.Crashing
			}
		}
		return fake.Ready
	}
}

func TestARetryOfOneSecretStillWaitsItsTurnForAnother(t *testing.T) {
	w := twoSecrets(t)
	w.crashOnAny("bad")
	w.Set("tls", "a", "bad")
	w.run(time.Minute)
	w.rotate("bad", time.Minute)
	w.expectGot("bad", "app00")
}

func TestAWorkloadWithNoPodsDoesNotLiftItsHalt(t *testing.T) {
	w := pinnedWorld(t, deployments(2)...)
	w.rotate("bad", time.Minute)
	w.Patch("Deployment/app00", "spec: {replicas: 0}")
	w.run(2 * time.Hour)
	w.expectGot("bad", "app00")
	w.Patch("Deployment/app00", "spec: {replicas: 1}")
	w.run(time.Minute)
	w.expectRunning("", "0 0")
}

func TestAFailedRollHoldsNoOrderOnceALaterOneIsHealthy(t *testing.T) {
	w := twoSecrets(t)
	w.Deploy("Deployment/last", "keyturn.dev/order: '1'", wholeTLS)
	w.adopt()
	w.Annotate(namespace, "on-failure", "halt")
	w.Set("tls", "a", "1")
	w.Remove("Deployment/app00")
	w.rotate("bad", time.Minute)
	w.rotate("1", 2*stage)
	if got := w.Running("last")[0].Values["tls/a"]; got != "1" {
		t.Errorf("the last reader holds %q, and waits for %+v", got, w.syncer.Step(w.Key("Deployment/last")).Wait)
	}
}

func TestASecondBadValueIsBlamedThoughPodsStillFailOnTheFirst(t *testing.T) {
	w := pinnedWorld(t, web)
	w.crashOnAny("bad", "worse")
	w.Set("db", "a", "bad")
	w.syncer.Sync()
	w.Settle()
	w.syncer.Sync()
	w.Set("db", "a", "worse")
	w.syncer.Sync()
	w.run(time.Minute)
	w.drain()
	w.expectRunning("web", "0")
	w.expectProblems(cluster.Halted)

	w = pinnedWorld(t, deployments(3)...)
	w.Annotate(namespace, "on-failure", "halt")
	w.crashOnAny("bad", "worse")
	w.rotate("bad", time.Minute)
	w.rotate("worse", time.Minute)
	w.expectGot("worse", "app00")
}

func TestAnUndoWhileARollWaitsHidesNoLaterChange(t *testing.T) {
	for after, want := range map[string]string{"3": "0", "4": "4", "1": "1"} {
		w := pinnedWorld(t, web)
		w.rotate("1", stage)
		w.Annotate(web, "paused", "true")
		w.rotate("2", time.Minute)
		w.rotate("3", time.Minute)
		w.Undo(web)
		w.Annotate(web, "paused", "")
		w.rotate(after, stage)
		w.expectRunning("web", want)
	}
}

// staleSecret shows one Secret as it once was.
type staleSecret struct {
	ops.Reader
	meta *cluster.Meta
}

func (r staleSecret) Inventories(ctx context.Context, scope string) []*cluster.Inventory {
	all := r.Reader.Inventories(ctx, scope)
	all[0].Add(r.meta)
	return all
}

func TestAReaderDoesNotProveAValueThatTheCacheHasNotShownIt(t *testing.T) {
	w := pinnedWorld(t, "Deployment/first", "Deployment/last keyturn.dev/order: '1'")
	w.rotate("1", 3*stage)
	meta, _ := w.Meta(t.Context(), w.Key("Secret/db"))
	w.syncer.Reader = staleSecret{w.Cluster, meta}
	// Whoever writes a baseline has what that workload follows read again.
	w.Annotate("Secret/keyturn.deployment.last", "touched", "true")
	w.rotate("bad", time.Second)
	w.expectGot("bad", "first")
}
