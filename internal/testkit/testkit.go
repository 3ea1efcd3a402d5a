// Package testkit has what the tests of several packages share: golden files,
// the corpus of rendered charts, and generated apps.
package testkit

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite golden files")

// Updating reports whether the tests were run with -update.
func Updating() bool { return *update }

// Read returns a file's text.
func Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Golden compares got with a file, or under -update writes it there.
func Golden(t testing.TB, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(Read(t, path), got); diff != "" {
		t.Errorf("%s is out of date; if that is intended, run the test with -update (-want +got):\n%s", path, diff)
	}
}

// Corpus returns the path of a file in the corpus, or skips the test if there is no corpus.
func Corpus(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("KEYTURN_CORPUS")
	if dir == "" {
		t.Skip("KEYTURN_CORPUS does not name a folder of rendered charts; see docs/development.md")
	}
	return filepath.Join(dir, name)
}

// EachStream runs a parallel subtest on each stream of the corpus.
func EachStream(t *testing.T, test func(t *testing.T, name, text string)) {
	files, err := filepath.Glob(Corpus(t, "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("KEYTURN_CORPUS has no streams: %v", err)
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".yaml")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, Read(t, file))
		})
	}
}

// WithoutCRDs drops a stream's CustomResourceDefinitions. They are most of the
// corpus's bytes, so only one test pays to decode them.
func WithoutCRDs(text string) string {
	isCRD := func(document string) bool { return strings.Contains(document, "\nkind: CustomResourceDefinition\n") }
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n---\n"), isCRD), "\n---\n")
}

// Secret returns the Secret of app i.
func Secret(i int) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Secret
metadata:
  name: app-%[1]d
stringData:
  password: password-%[1]d
`, i)
}

// Workload returns the Service and the Deployment of app i, which reads the Secret
// of another app, or its own, by a key and as a volume.
func Workload(i, secret int) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Service
metadata:
  name: app-%[1]d
spec:
  selector:
    app: app-%[1]d
  ports:
  - port: 80
    targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%[1]d
spec:
  selector:
    matchLabels:
      app: app-%[1]d
  template:
    metadata:
      labels:
        app: app-%[1]d
    spec:
      containers:
      - name: app
        image: app:1.0
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef:
              name: app-%[2]d
              key: password
        volumeMounts:
        - name: secret
          mountPath: /etc/secret
      volumes:
      - name: secret
        secret:
          secretName: app-%[2]d
`, i, secret)
}
