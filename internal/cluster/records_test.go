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
)

func TestAnObjectOfUnknownShapeNamesCopiesOnlyWhereTheFilterWritesThem(t *testing.T) {
	revision := clustertest.Record(t, `kind: ControllerRevision
metadata: {name: r}
data:
  disks: [{from: my.db-cefc053500}]
  password: hunter2
  text: see db-0000000000
  workers: {volumes: [{configMap: {name: settings-1111111111}}]}`).(*cluster.Workload)
	var names []string
	for _, ref := range revision.Template.Refs {
		names = append(names, ref.ID.String())
	}
	if want := []string{"secret/my.db-cefc053500", "configmap/settings-1111111111", "secret/settings-1111111111"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestWritesGoByWhoOwnsTheValues(t *testing.T) {
	var secret corev1.Secret
	clustertest.Must(t, yaml.Unmarshal([]byte(`
metadata:
  creationTimestamp: 2030-01-01T00:00:00Z
  managedFields:
    - {manager: backup, time: 2020-01-01T00:00:00Z, fieldsV1: {"f:stringData": {"f:user": {}, "f:password": {}}}}
    - {manager: operator, time: 2030-01-02T00:00:00Z, fieldsV1: {"f:data": {".": {}, "f:password": {}}}}
    - {manager: labeller, time: 2030-01-03T00:00:00Z, fieldsV1: {"f:metadata": {"f:annotations": {"f:keyturn.dev/current": {}}}}}
`), &secret))
	day := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	object := cluster.FromSecret(&secret)
	want := fmt.Sprint(day(2), map[string]cluster.Write{"user": {"backup", day(1)}, "password": {"operator", day(2)}}, []string{"labeller"})
	if got := fmt.Sprint(object.Written, object.Writes, object.Appliers); got != want {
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
