package clustertest

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"keyturn.dev/keyturn/internal/cluster"
)

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Data makes a Secret's data of keys and values, given in turn.
func Data(pairs ...string) map[string][]byte {
	data := map[string][]byte{}
	for i := 0; i+1 < len(pairs); i += 2 {
		data[pairs[i]] = []byte(pairs[i+1])
	}
	return data
}

// Secret makes the record of a Secret with keys and values, given in turn.
func Secret(name string, pairs ...string) *cluster.Object {
	return cluster.FromSecret(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Data: Data(pairs...)})
}

// Holder makes the record of a manifest, which needs no apiVersion. Its UID is its name.
func Holder(t testing.TB, manifest string) cluster.Holder {
	t.Helper()
	object := &unstructured.Unstructured{}
	Must(t, yaml.Unmarshal([]byte(manifest), &object.Object))
	object.SetUID(types.UID(object.GetName()))
	return cluster.HolderOf(cluster.KindNamed(object.GetKind()), object)
}
