package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// The filter lists no consumer of a scanned kind, so gc would miss one that is not listed here.
func TestEveryScannedKindIsListed(t *testing.T) {
	for _, kind := range refs.ScannedKinds() {
		if !slices.Contains(cluster.HolderKinds, cluster.Kind(kind)) {
			t.Errorf("%s is not in HolderKinds", kind)
		}
	}
}

func TestRolling(t *testing.T) {
	for _, c := range []struct {
		kind, spec, status string
		want               bool
	}{
		{"Deployment", "replicas: 2", "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2", false},
		{"Deployment", "replicas: 2", "observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2", true},
		{"Deployment", "replicas: 2", "observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2", true},
		{"Deployment", "replicas: 2", "observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 1", true},
		{"Deployment", "replicas: 2, paused: true", "observedGeneration: 2, replicas: 2", false},
		{"Deployment", "replicas: 0", "observedGeneration: 2", false},
		{"StatefulSet", "replicas: 3", "observedGeneration: 2, updatedReplicas: 1, readyReplicas: 3", true},
		{"StatefulSet", "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", "observedGeneration: 2, updatedReplicas: 1, readyReplicas: 3", false},
		{"StatefulSet", "replicas: 3, updateStrategy: {type: OnDelete}", "observedGeneration: 2, readyReplicas: 3", false},
		{"DaemonSet", "", "observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1", true},
		{"DaemonSet", "", "observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2", false},
	} {
		manifest := fmt.Sprintf("kind: %s\nmetadata: {name: web, generation: 2}\nspec: {%s}\nstatus: {%s}", c.kind, c.spec, c.status)
		if got := clustertest.Holder(t, manifest).Workload.Rolling; got != c.want {
			t.Errorf("Rolling is %v for\n%s", got, manifest)
		}
	}
}

func TestRevisionOfAnUnknownShapeNamesWhatItMentions(t *testing.T) {
	revision := clustertest.Holder(t, "kind: ControllerRevision\nmetadata: {name: r}\ndata: {disks: [{from: my.db-cefc053500}], other: db-cefc0535001}")
	var names []string
	for _, ref := range revision.Refs {
		names = append(names, ref.ID.String())
	}
	if want := []string{"secret/my.db-cefc053500", "configmap/my.db-cefc053500"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestWrittenPassesOverWritersOfMetadata(t *testing.T) {
	var secret corev1.Secret
	clustertest.Must(t, yaml.Unmarshal([]byte(`
metadata:
  creationTimestamp: 2030-01-01T00:00:00Z
  managedFields:
    - {manager: operator, time: 2030-01-02T00:00:00Z, fieldsV1: {"f:data": {"f:password": {}}}}
    - {manager: labeller, time: 2030-01-03T00:00:00Z, fieldsV1: {"f:metadata": {"f:labels": {"f:a": {}}}}}
`), &secret))
	if got, want := cluster.FromSecret(&secret).Written, time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestConfigMapHasItsBinaryData(t *testing.T) {
	object := cluster.FromConfigMap(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"mode": "ro"}, BinaryData: clustertest.Data("logo", "\xff"),
	})
	other := clustertest.Secret("settings", "mode", "ro", "logo", "\xfe", "extra", "")
	if got, want := object.DifferingKeys(other), []string{"extra", "logo"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
