package argocd

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// parameters are an Application's spec.source.plugin.parameters.
type parameters struct {
	valueFiles  []string
	values      string
	set         map[string]string
	setString   map[string]string
	releaseName string
	namespace   string
	kubeVersion string
	apiVersions []string
	components  []string

	ignoreMissingComponents, allowEmpty                                bool
	skipCRDs, skipTests, skipSchemaValidation, ignoreMissingValueFiles bool
	// recurse is nil when the Application does not say.
	recurse *bool

	given []parameterSpec
}

// Announcement describes a parameter to Argo CD's UI.
type Announcement struct {
	Name           string `json:"name"`
	Title          string `json:"title"`
	Tooltip        string `json:"tooltip"`
	ItemType       string `json:"itemType,omitempty"`
	CollectionType string `json:"collectionType"`
}

// parameter is one entry of ARGOCD_APP_PARAMETERS.
type parameter struct {
	Name   string            `json:"name"`
	String string            `json:"string"`
	Array  []string          `json:"array"`
	Map    map[string]string `json:"map"`
}

type parameterSpec struct {
	Announcement
	// only is the one kind of source that the parameter is for, if there is one.
	only  sourceKind
	store func(*parameters, parameter) error
}

var parameterSpecs = []parameterSpec{
	{
		Announcement{Name: "valueFiles", Title: "Values files", CollectionType: "array",
			Tooltip: "Helm values files or globs, from the app's directory or, after a leading /, from the repository's root. The last wins."},
		chartSource,
		func(p *parameters, v parameter) error { p.valueFiles = v.Array; return nil },
	},
	{
		Announcement{Name: "values", Title: "Values", CollectionType: "string",
			Tooltip: "Helm values, as YAML. They win over the values files."},
		chartSource,
		func(p *parameters, v parameter) error { p.values = v.String; return nil },
	},
	{
		Announcement{Name: "set", Title: "Single values", CollectionType: "map",
			Tooltip: "Helm values, as for --set. They win over the values and the values files."},
		chartSource,
		func(p *parameters, v parameter) error { p.set = v.Map; return nil },
	},
	{
		Announcement{Name: "releaseName", Title: "Release name", CollectionType: "string",
			Tooltip: "The name of the Helm release and of the certificate chain. The default is the Application's name."},
		"",
		func(p *parameters, v parameter) error { p.releaseName = v.String; return nil },
	},
	{
		Announcement{Name: "skipCrds", Title: "Skip CRDs", CollectionType: "string", ItemType: "boolean",
			Tooltip: "Leave out a chart's crds/ directory."},
		chartSource,
		func(p *parameters, v parameter) (err error) { p.skipCRDs, err = v.boolean(); return err },
	},
	{
		Announcement{Name: "recurse", Title: "Recurse", CollectionType: "string", ItemType: "boolean",
			Tooltip: "Read plain manifests from subdirectories too."},
		directorySource,
		func(p *parameters, v parameter) error { on, err := v.boolean(); p.recurse = &on; return err },
	},
	{
		Announcement{Name: "setString", Title: "Single strings", CollectionType: "map",
			Tooltip: "Helm values, as for --set-string. They win over single values."},
		chartSource,
		func(p *parameters, v parameter) error { p.setString = v.Map; return nil },
	},
	{
		Announcement{Name: "ignoreMissingValueFiles", Title: "Ignore missing values files", CollectionType: "string", ItemType: "boolean",
			Tooltip: "Pass over a values file that does not exist."},
		chartSource,
		func(p *parameters, v parameter) (err error) { p.ignoreMissingValueFiles, err = v.boolean(); return err },
	},
	{
		Announcement{Name: "skipSchemaValidation", Title: "Skip schema validation", CollectionType: "string", ItemType: "boolean",
			Tooltip: "Do not check the values against a chart's values.schema.json."},
		chartSource,
		func(p *parameters, v parameter) (err error) { p.skipSchemaValidation, err = v.boolean(); return err },
	},
	{
		Announcement{Name: "skipTests", Title: "Skip tests", CollectionType: "string", ItemType: "boolean",
			Tooltip: "Leave out a chart's test hooks."},
		chartSource,
		func(p *parameters, v parameter) (err error) { p.skipTests, err = v.boolean(); return err },
	},
	{
		Announcement{Name: "namespace", Title: "Release namespace", CollectionType: "string",
			Tooltip: "A chart's .Release.Namespace. The default is the destination's namespace."},
		chartSource,
		func(p *parameters, v parameter) error { p.namespace = v.String; return nil },
	},
	{
		Announcement{Name: "kubeVersion", Title: "Kubernetes version", CollectionType: "string",
			Tooltip: "The version that a chart sees. The default is the destination cluster's."},
		chartSource,
		func(p *parameters, v parameter) error { p.kubeVersion = v.String; return nil },
	},
	{
		Announcement{Name: "apiVersions", Title: "API versions", CollectionType: "array",
			Tooltip: "The APIs that a chart sees, in place of the destination cluster's."},
		chartSource,
		func(p *parameters, v parameter) error { p.apiVersions = v.Array; return nil },
	},
	{
		Announcement{Name: "components", Title: "Components", CollectionType: "array",
			Tooltip: "kustomize components to add, from the app's directory."},
		kustomizationSource,
		func(p *parameters, v parameter) error { p.components = v.Array; return nil },
	},
	{
		Announcement{Name: "ignoreMissingComponents", Title: "Ignore missing components", CollectionType: "string", ItemType: "boolean",
			Tooltip: "Pass over a component that does not exist."},
		kustomizationSource,
		func(p *parameters, v parameter) (err error) { p.ignoreMissingComponents, err = v.boolean(); return err },
	},
	{
		Announcement{Name: "allowEmpty", Title: "Allow empty", CollectionType: "string", ItemType: "boolean",
			Tooltip: "Accept a render with no objects, for which Argo CD may prune the whole app."},
		"",
		func(p *parameters, v parameter) (err error) { p.allowEmpty, err = v.boolean(); return err },
	},
}

// Announcements lists the parameters that an Application can set.
func Announcements() []Announcement {
	all := make([]Announcement, len(parameterSpecs))
	for i, spec := range parameterSpecs {
		all[i] = spec.Announcement
	}
	return all
}

// parseParameters is strict, since a parameter that is passed over deploys the
// chart's defaults. Its errors quote names and never values.
func parseParameters(text string) (parameters, error) {
	var entries []parameter
	if text != "" && json.Unmarshal([]byte(text), &entries) != nil {
		return parameters{}, errors.New(`ARGOCD_APP_PARAMETERS is not a JSON list of parameters; ` +
			`it looks like [{"name": "set", "map": {"replicas": "2"}}], with every value a string`)
	}
	var params parameters
	for _, entry := range entries {
		if err := params.add(entry); err != nil {
			return parameters{}, fmt.Errorf("parameter %q %w", entry.Name, err)
		}
	}
	return params, nil
}

func (p *parameters) add(entry parameter) error {
	named := func(spec parameterSpec) bool { return spec.Name == entry.Name }
	i := slices.IndexFunc(parameterSpecs, named)
	if i < 0 {
		var names []string
		for _, spec := range parameterSpecs {
			names = append(names, spec.Name)
		}
		return fmt.Errorf("is unknown; use one of %s", strings.Join(names, ", "))
	}
	spec := parameterSpecs[i]
	switch filled := entry.filled(); {
	case len(filled) == 0:
		return nil // Argo CD's UI leaves these behind when a field is cleared.
	case !slices.Equal(filled, []string{spec.CollectionType}):
		return fmt.Errorf("has its value under %s; put it under %s alone", strings.Join(filled, " and "), spec.CollectionType)
	case slices.ContainsFunc(p.given, named):
		return errors.New("is given twice; merge the two")
	}
	p.given = append(p.given, spec)
	return spec.store(p, entry)
}

// checkUse refuses a parameter that would have no effect on this kind of source.
func (p *parameters) checkUse(kind sourceKind) error {
	for _, spec := range p.given {
		if spec.only != "" && spec.only != kind {
			return fmt.Errorf("parameter %q is for %s only; remove it, or check spec.source.path", spec.Name, spec.only)
		}
	}
	return nil
}

// CheckEnvironment refuses an Application's plugin.env, which other plugins take
// their settings from. To pass over it would deploy the chart's defaults.
func CheckEnvironment(environ []string) error {
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if own, isApps := strings.CutPrefix(name, "ARGOCD_ENV_"); isApps && value != "" {
			return fmt.Errorf("%q is set, and keyturn-argocd reads no such variable; take %q out of the Application's plugin.env, "+
				"and put its settings in plugin.parameters, such as valueFiles", name, own)
		}
	}
	return nil
}

// filled names the fields that hold something.
func (v parameter) filled() (fields []string) {
	if v.String != "" {
		fields = append(fields, "string")
	}
	if len(v.Array) > 0 {
		fields = append(fields, "array")
	}
	if len(v.Map) > 0 {
		fields = append(fields, "map")
	}
	return fields
}

func (v parameter) boolean() (bool, error) {
	on, err := strconv.ParseBool(v.String)
	if err != nil {
		return false, errors.New(`is not a boolean; use "true" or "false"`)
	}
	return on, nil
}
