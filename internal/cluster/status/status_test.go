package status_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/cluster/status"
)

func holders(t *testing.T, manifests ...string) (all []cluster.Holder) {
	for _, manifest := range manifests {
		all = append(all, clustertest.Holder(t, manifest))
	}
	return all
}

func TestStalePodsGoByWhenTheirContainersStarted(t *testing.T) {
	pod := func(name, owner string, states ...string) string {
		manifest := "kind: Pod\nmetadata: {name: " + name + ", ownerReferences: [{uid: " + owner + "}]}\nstatus:\n  containerStatuses:\n"
		for _, state := range states {
			manifest += "    - state: {" + state + "}\n"
		}
		return manifest
	}
	const before, after = "running: {startedAt: 2029-01-01T00:00:00Z}", "running: {startedAt: 2031-01-01T00:00:00Z}"
	all := holders(t, "kind: Deployment\nmetadata: {name: web}", "kind: ReplicaSet\nmetadata: {name: rs, ownerReferences: [{uid: web}]}",
		pod("old", "rs", before), pod("half-restarted", "rs", after, before), pod("new", "rs", after),
		pod("waiting", "rs", "waiting: {}"), pod("stranger", "other", before))
	sights := []roll.Sight{{ID: clustertest.Secret("db").ID(), Changed: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}}
	report := status.Build(status.Facts{
		Inventory: cluster.Gather("", nil, all, nil)[0], Following: map[cluster.Key]status.Following{all[0].Key: {Sights: sights}},
	})
	if got, want := report.Workloads[0].StalePods, []string{"half-restarted", "old"}; !slices.Equal(got, want) || len(report.Problems) != 1 {
		t.Errorf("got %v with the problems %v, want %v", got, report.Problems, want)
	}
}

func TestAMissingCopyIsReportedOnceAndOnlyWhereItMatters(t *testing.T) {
	spec := func(name string) string { return "spec: {volumes: [{secret: {secretName: " + name + "}}]}" }
	const owned = "ownerReferences: [{uid: web}]"
	all := holders(t,
		"kind: StatefulSet\nmetadata: {name: web}\nspec: {template: {"+spec("db-cefc053500")+"}}",
		"kind: Pod\nmetadata: {name: web-0, "+owned+"}\n"+spec("db-cefc053500"),
		"kind: ReplicaSet\nmetadata: {name: history, "+owned+"}\nspec: {replicas: 0, template: {"+spec("db-0000000000")+"}}",
		"kind: Pod\nmetadata: {name: done}\nstatus: {phase: Succeeded}\n"+spec("db-0000000000"),
		"kind: Pod\nmetadata: {name: unpinned}\n"+spec("db-credentials"))
	original := clustertest.Secret("cache").Meta
	original.Current = "cache-1111111111"
	for want, unlisted := range map[string][]error{"[StatefulSet/web Secret/cache]": nil, "[]": {errors.New("no Secrets")}} {
		var objects []string
		for _, problem := range status.Build(status.Facts{Inventory: cluster.Gather("", []cluster.Meta{original}, all, unlisted)[0]}).Problems {
			objects = append(objects, problem.Object.String())
		}
		if got := fmt.Sprint(objects); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
