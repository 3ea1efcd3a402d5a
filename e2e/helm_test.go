package e2e

import (
	"strings"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
	"keyturn.dev/keyturn/render"
)

func readersOn(password string) map[string]string {
	return map[string]string{"web": password, "store": password}
}

func (r *helmRelease) install(set string, filter *render.Config) (everyPod map[string]string) {
	r.t.Helper()
	must(r.t, r.upgrade(set, filter))
	everyPod = readersOn("one")
	everyPod["keeper"] = r.generated()
	return everyPod
}

func TestHelmRotation(t *testing.T) {
	onEachHelm(t, func(t *testing.T, r *helmRelease) {
		first := r.install("password=one", r.filter)
		r.expectStarts("install", nil, first)
		r.expectStarts("no change", r.upgrade("password=one", r.filter), nil)
		r.expectStarts("A to B", r.upgrade("password=two", r.filter), readersOn("two"))
		r.expectStarts("B to A", r.upgrade("password=one", r.filter), readersOn("one"))
		r.expectStarts("rollback to B", r.rollback(3), readersOn("two"))
		r.expectStarts("no change after rollback", r.upgrade("password=two", r.filter), nil)
		if kept := r.generated(); kept != first["keeper"] || len(kept) != 16 {
			t.Errorf("the password that the chart keeps by lookup went from %q to %q", first["keeper"], kept)
		}
	})
}

func TestHelmAdoptionAndRemovalEachCostOneRoll(t *testing.T) {
	onEachHelm(t, func(_ *testing.T, r *helmRelease) {
		everyPod := r.install("password=one", nil)
		r.expectStarts("install", nil, everyPod)
		r.expectStarts("adoption", r.upgrade("password=one", r.filter), everyPod)
		r.expectStarts("after adoption", r.upgrade("password=one", r.filter), nil)
		r.expectStarts("removal", r.upgrade("password=one", nil), everyPod)
		// This is the fault that keyturn is for.
		r.expectStarts("a change without keyturn", r.upgrade("password=two", nil), nil)
	})
}

func TestHelmUpgradesAChartWithAJobAndHooks(t *testing.T) {
	onEachHelm(t, func(_ *testing.T, r *helmRelease) {
		first := r.install("jobs=true,password=one", r.filter)
		first["seed"], first["migrate"] = "one", "one"
		r.expectStarts("install", nil, first)
		// The hook runs before the upgrade, on the original as it is then.
		r.expectStarts("upgrade", r.upgrade("jobs=true,password=two", r.filter), map[string]string{"web": "two", "store": "two", "migrate": "one"})
	})
}

// restartDuringStall rotates the password while no new pod can start, and then
// crashes the old pod.
func (r *helmRelease) restartDuringStall(retain string) (harness.Start, error) {
	filter := &render.Config{Retain: []string{retain}}
	r.expectStarts("install", nil, r.install("password=one", filter))
	old := r.cluster.Kubelet.Running(r.t, r.namespace, "app=web")[0].Pod
	r.t.Cleanup(r.cluster.Kubelet.Stall(r.namespace))
	must(r.t, r.upgrade("password=two", filter))
	return r.cluster.Kubelet.Restart(r.t, r.namespace, old)
}

func TestHelmRetentionKeepsOldPodsStartable(t *testing.T) {
	onEachHelm(t, func(t *testing.T, r *helmRelease) {
		if start, err := r.restartDuringStall("helm"); err != nil || start.Env["PASSWORD"] != "one" {
			t.Errorf("the old pod restarted with %q, %v", start.Env["PASSWORD"], err)
		}
	})
}

// The next two pin the facts behind the choice of retention on older Helm.

func TestHelmWithoutRetentionDeletesTheOldCopy(t *testing.T) {
	t.Parallel()
	if _, err := newHelmRelease(t, "Helm 3.19").restartDuringStall("none"); err == nil || !strings.Contains(err.Error(), "demo-db-") {
		t.Errorf("got %v, want the old copy missing", err)
	}
}

func TestOldHelmCannotRollBackOntoAKeptCopy(t *testing.T) {
	t.Parallel()
	r, keep := newHelmRelease(t, "Helm 3.19"), &render.Config{Retain: []string{"helm"}}
	r.expectStarts("install", nil, r.install("password=one", keep))
	r.expectStarts("upgrade", r.upgrade("password=two", keep), readersOn("two"))
	if err := r.rollback(1); err == nil || !strings.Contains(err.Error(), "no Secret with the name") {
		t.Fatalf("rollback gave %v", err)
	}
	r.expectStarts("the way out", r.upgrade("password=one", keep), readersOn("one"))
}

// TestDiffPreviewsAHelmUpgrade runs the recipe from the docs on a live release.
func TestDiffPreviewsAHelmUpgrade(t *testing.T) {
	t.Parallel()
	for host, helm := range map[string]string{"Helm 3.19": harness.Helm3(t), "Helm 4.2": harness.Helm4(t)} {
		r := newHelmRelease(t, host)
		r.install("password=one", r.filter)
		script := shell("", `keyturn diff -n "$NS" <("$HELM" get manifest demo -n "$NS") \
			<("$HELM" template demo "$CHART" -n "$NS" --set password=two --is-upgrade --dry-run=server)`)
		got := script.WithEnv("KUBECONFIG="+r.cluster.Kubeconfig, "HELM="+helm, "NS="+r.namespace, "CHART="+appChart).Output(t)
		// The keeper's password is kept by lookup, so it is not listed.
		const want = `WILL ROLL               FOR     BECAUSE
Deployment/demo-web     change  Secret demo-db changed password
StatefulSet/demo-store  change  Secret demo-db changed password

2 workloads will roll.
`
		if got != want {
			t.Errorf("%s:\n%s", host, got)
		}
	}
}
