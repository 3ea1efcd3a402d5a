package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ssautil "github.com/fluxcd/pkg/ssa/utils"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"keyturn.dev/keyturn/e2e/harness"
)

// What the tests of kustomize, Argo CD, Flux and helmfile share.

func gitopsMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// gitopsWrite puts files, by their paths, under dir.
func gitopsWrite(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		gitopsMust(t, os.MkdirAll(filepath.Dir(path), 0o755))
		gitopsMust(t, os.WriteFile(path, []byte(text), 0o755))
	}
}

func gitopsRead(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	gitopsMust(t, err)
	return string(data)
}

func gitopsDecode[T any](t *testing.T, path string) (decoded T) {
	t.Helper()
	gitopsMust(t, yaml.Unmarshal([]byte(gitopsRead(t, path)), &decoded))
	return decoded
}

// gitopsCopy copies a directory of the checkout into one that the test may change.
func gitopsCopy(t *testing.T, elements ...string) string {
	t.Helper()
	dir := t.TempDir()
	gitopsMust(t, os.CopyFS(dir, os.DirFS(harness.Root(elements...))))
	return dir
}

// gitopsApp is a Secret named db, and a Deployment named web that reads it.
func gitopsApp(password string) (secret, deployment string) {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: %q\n", password),
		`apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web
          env:
            - name: DB_PASSWORD
              valueFrom:
                secretKeyRef: {name: db, key: password}
`
}

// gitopsObjects holds a render's objects by Kind/name, or Kind/namespace/name.
type gitopsObjects map[string]*unstructured.Unstructured

func gitopsKey(kind, namespace, name string) string {
	return strings.Replace(kind+"/"+namespace+"/"+name, "//", "/", 1)
}

func gitopsParse(t *testing.T, manifests string) gitopsObjects {
	t.Helper()
	list, err := ssautil.ReadObjects(strings.NewReader(manifests))
	gitopsMust(t, err)
	objects := gitopsObjects{}
	for _, object := range list {
		key := gitopsKey(object.GetKind(), object.GetNamespace(), object.GetName())
		if objects[key] != nil {
			t.Fatalf("%s is there twice, in:\n%s", key, manifests)
		}
		objects[key] = object
	}
	return objects
}

func (o gitopsObjects) deployment(t *testing.T, key string) (deployment appsv1.Deployment) {
	t.Helper()
	object := o["Deployment/"+key]
	if object == nil {
		t.Fatalf("there is no Deployment %s among %v", key, slices.Sorted(maps.Keys(o)))
	}
	gitopsMust(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment))
	return deployment
}

// gitopsReference is the Secret that the first variable of a Deployment comes from.
func gitopsReference(deployment appsv1.Deployment) string {
	return deployment.Spec.Template.Spec.Containers[0].Env[0].ValueFrom.SecretKeyRef.Name
}

// secretOf returns the Secret that a Deployment names, which must be there.
func (o gitopsObjects) secretOf(t *testing.T, key string) *unstructured.Unstructured {
	t.Helper()
	deployment := o.deployment(t, key)
	secret := o[gitopsKey("Secret", deployment.Namespace, gitopsReference(deployment))]
	if secret == nil {
		t.Fatalf("Deployment %s reads %s, which is not among %v", key, gitopsReference(deployment), slices.Sorted(maps.Keys(o)))
	}
	return secret
}

// wantPinned checks that a Deployment reads the current copy of source, and returns the copy's name.
func (o gitopsObjects) wantPinned(t *testing.T, key, source, password string) string {
	t.Helper()
	pinned := o.secretOf(t, key)
	if got := pinned.GetAnnotations()["keyturn.dev/source"]; got != source || pinned.Object["immutable"] != true {
		t.Fatalf("Deployment %s reads %s, whose source is %q; want an immutable copy of %s", key, pinned.GetName(), got, source)
	}
	if got, _, _ := unstructured.NestedString(pinned.Object, "data", "password"); got != base64.StdEncoding.EncodeToString([]byte(password)) {
		t.Errorf("%s holds %q, want %q in base64", pinned.GetName(), got, password)
	}
	original := o[gitopsKey("Secret", pinned.GetNamespace(), source)]
	if original == nil || original.GetAnnotations()["keyturn.dev/current"] != pinned.GetName() {
		t.Errorf("the original does not name %s as current: %v", pinned.GetName(), original)
	}
	return pinned.GetName()
}
