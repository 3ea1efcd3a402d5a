package render

import (
	"bytes"
	"cmp"
	"fmt"
	"runtime/debug"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"keyturn.dev/keyturn/internal/filter/config"
)

// PostRenderer runs keyturn inside the Helm SDK. It implements the PostRenderer
// interface of Helm 3 and of Helm 4.
type PostRenderer struct {
	Options Options
	// OnReport, if not nil, is given the report of each run, warnings included.
	OnReport func(*Report)
}

// Run filters the manifests that Helm rendered.
func (p PostRenderer) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) {
	p.Options.HelmVersion = cmp.Or(p.Options.HelmVersion, linkedHelm())
	output, err := runAndReport(p.Options, manifests.Bytes(), p.OnReport)
	if err != nil {
		return nil, err
	}
	return bytes.NewBuffer(output), nil
}

// linkedHelm returns the version of the Helm SDK in this program, or "". Of two,
// it returns one that cannot keep old copies, since either may be the caller.
func linkedHelm() (version string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	for _, module := range info.Deps {
		if strings.HasPrefix(module.Path, "helm.sh/helm/") && (version == "" || config.HelmVersion(version).CanKeep()) {
			version = cmp.Or(cmp.Or(module.Replace, module).Version, string(config.UnknownHelm))
		}
	}
	return version
}

// Filter runs keyturn as a step of a kyaml pipeline. It implements kio.Filter,
// and treats the nodes as a kustomize function treats its items.
type Filter struct {
	Options Options
	// OnReport, if not nil, is given the report of each run, warnings included.
	OnReport func(*Report)
}

// Filter returns new nodes, and leaves those that it is given as they are.
func (f Filter) Filter(nodes []*yaml.RNode) ([]*yaml.RNode, error) {
	items := yaml.NewListRNode()
	for _, node := range nodes {
		items.YNode().Content = append(items.YNode().Content, node.YNode())
	}
	list := yaml.MustParse("apiVersion: config.kubernetes.io/v1\nkind: ResourceList")
	list.YNode().Content = append(list.YNode().Content, yaml.NewStringRNode("items").YNode(), items.YNode())
	input, err := list.String()
	if err != nil {
		return nil, fmt.Errorf("keyturn: encoding the nodes: %w", err)
	}
	output, err := runAndReport(f.Options, []byte(input), f.OnReport)
	if err != nil {
		return nil, err
	}
	if list, err = yaml.Parse(string(output)); err != nil {
		return nil, fmt.Errorf("keyturn: decoding the result: %w", err)
	}
	return list.Field("items").Value.Elements()
}

func runAndReport(opts Options, input []byte, onReport func(*Report)) ([]byte, error) {
	output, report, err := Run(opts, Input{Data: input})
	if err != nil {
		return nil, fmt.Errorf("keyturn: %w", err)
	}
	if onReport != nil {
		onReport(report)
	}
	return output, nil
}
