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

func ExampleRun() {
	_, report, err := render.Run(render.Options{}, render.Input{Data: []byte(manifests)})
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range report.Secrets {
		fmt.Println(s.Name, s.Action, s.Copy, s.Consumers)
	}
	// Output: db pinned db-cefc053500 [Deployment/web]
}

func ExamplePostRenderer() {
	install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
	install.ReleaseName, install.Namespace = "demo", "apps"
	install.DryRun, install.ClientOnly = true, true
	install.PostRenderer = render.PostRenderer{
		// Helm's SDK can roll back onto a kept copy from v3.22.1 on.
		Options: render.Options{Config: render.Config{Namespace: "apps", Retain: []string{"helm"}}},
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
	// keyturn.dev/current: db-cefc053500
	// name: db-cefc053500
	// helm.sh/resource-policy: keep
	// - secretRef: {name: db-cefc053500}
}

func ExampleFilter() {
	var result kio.PackageBuffer
	err := kio.Pipeline{
		Inputs:  []kio.Reader{&kio.ByteReader{Reader: strings.NewReader(manifests)}},
		Filters: []kio.Filter{render.Filter{}},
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
	// Secret db-cefc053500
	// Deployment web
}
