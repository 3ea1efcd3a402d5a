package render_test

import (
	"fmt"
	"log"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"sigs.k8s.io/kustomize/kyaml/kio"

	"keyturn.dev/keyturn/render"
)

const manifests = `
apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: web
        envFrom:
        - secretRef: {name: db}
`

// key stands for 32 random bytes, which stay the same from one deploy to the next.
var key = []byte("pepper")

func ExampleRun() {
	_, report, err := render.Run(render.Options{HashKey: key}, render.Input{Data: []byte(manifests)})
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range report.Secrets {
		fmt.Println(s.Name, s.Action, s.Copy, s.Consumers)
	}
	// Output: db pinned db-6445e74998 [Deployment/web]
}

func ExamplePostRenderer() {
	install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
	install.ReleaseName, install.Namespace = "demo", "apps"
	install.DryRun, install.ClientOnly = true, true
	install.PostRenderer = render.PostRenderer{
		// HelmVersion defaults to that of the SDK, which only a test binary does not know.
		Options: render.Options{HashKey: key, HelmVersion: "3.22.1", Config: render.Config{Namespace: "apps"}},
	}
	release, err := install.Run(&chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: "v2", Name: "app", Version: "1.0.0"},
		Templates: []*chart.File{{Name: "templates/app.yaml", Data: []byte(manifests)}},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(release.Manifest) {
		if strings.Contains(line, "db-") || strings.Contains(line, "keep") {
			fmt.Println(strings.TrimSpace(line))
		}
	}
	// Output:
	// keyturn.dev/current: db-6445e74998
	// name: db-6445e74998
	// helm.sh/resource-policy: keep
	// - secretRef: {name: db-6445e74998}
}

func ExampleFilter() {
	var result kio.PackageBuffer
	err := kio.Pipeline{
		Inputs:  []kio.Reader{&kio.ByteReader{Reader: strings.NewReader(manifests)}},
		Filters: []kio.Filter{render.Filter{Options: render.Options{HashKey: key}}},
		Outputs: []kio.Writer{&result},
	}.Execute()
	if err != nil {
		log.Fatal(err)
	}
	for _, node := range result.Nodes {
		fmt.Println(node.GetKind(), node.GetName())
	}
	// Output:
	// Secret db
	// Secret db-6445e74998
	// Deployment web
}
