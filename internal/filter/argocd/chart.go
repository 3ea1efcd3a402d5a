package argocd

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/util/version"

	"keyturn.dev/keyturn/render"
)

// helm is a helm program, or the library that stands in for one. Its errors
// can quote values, so only a helmError is ever shown.
type helm interface {
	// String names it in a message.
	fmt.Stringer
	// accept refuses a chart that it would render wrongly.
	accept(loaded *chart.Chart, layers []valuesLayer) error
	// buildDependencies is `helm dependency build`, which writes into dir.
	buildDependencies(dir string) error
	// template is `helm template`.
	template(job templateJob) ([]byte, error)
}

// templateJob is the arguments of `helm template`.
type templateJob struct {
	dir, release, namespace, kubeVersion string
	apiVersions                          []string
	valueFiles, set, setString           []string

	skipCRDs, skipSchemaValidation, skipTests, skipHooks bool
}

func newHelm(program string, work workspace) helm {
	if program == "" {
		return helmLibrary{work}
	}
	return helmProgram{program, work}
}

func renderChart(app App, program string) (rendering, error) {
	job, err := newTemplateJob(app)
	if err != nil {
		return rendering{}, err
	}
	layers, err := readValues(app)
	if err != nil {
		return rendering{}, err
	}
	return renderTwice(app, program, job, layers)
}

// renderTwice renders the chart in app.dir. With no cluster to look a password up
// in, many charts make a new one each time, and a pinned copy would change with it.
func renderTwice(app App, program string, job templateJob, layers []valuesLayer) (rendering, error) {
	work, err := newWorkspace()
	if err != nil {
		return rendering{}, err
	}
	defer work.remove()
	h := newHelm(program, work)
	if job.valueFiles, err = work.writeValues(layers); err != nil {
		return rendering{}, err
	}
	loaded, err := loadChart(app.repo, app.dir)
	if err != nil {
		return rendering{}, err
	}
	if loaded.Metadata.Type == "library" {
		return rendering{}, fmt.Errorf("%s is a library chart, which cannot be installed; check spec.source.path", app.describe())
	}
	// Like Argo CD, fetch only when charts/ lacks a dependency.
	if !hasDependencies(loaded) {
		if job.dir, loaded, err = fetchDependencies(app, h, work, loaded); err != nil {
			return rendering{}, err
		}
	}
	if !job.skipSchemaValidation {
		if err := checkSchemas(loaded); err != nil {
			return rendering{}, err
		}
	}
	if err := h.accept(loaded, layers); err != nil {
		return rendering{}, err
	}

	var renders [2][]render.Input
	for i := range renders {
		if i > 0 && readsClock(loaded) {
			// Within one second a Secret made from the time would pass for stable.
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		}
		data, err := h.template(job)
		if err != nil {
			return rendering{}, helmError(fmt.Sprintf("%s cannot render the chart in %s", h, app.describe()), "helm template", err,
				func(message string) string { return locateInRender(message, job, loaded, layers) })
		}
		renders[i] = []render.Input{{Data: data}}
	}
	return rendering{inputs: renders[0], again: renders[1]}, nil
}

func newTemplateJob(app App) (templateJob, error) {
	params := app.params
	job := templateJob{
		dir:                  app.dir,
		release:              app.release(),
		namespace:            cmp.Or(params.namespace, app.namespace, "default"),
		apiVersions:          app.apiVersions,
		skipCRDs:             params.skipCRDs,
		skipSchemaValidation: params.skipSchemaValidation,
		skipTests:            params.skipTests,
	}
	if job.release == "" {
		return job, errors.New(`the release has no name; set ARGOCD_APP_NAME or the parameter "releaseName"`)
	}
	// This also keeps out a template, which --name-template would run with the function env.
	if err := chartutil.ValidateReleaseName(job.release); err != nil {
		return job, fmt.Errorf(`%q cannot name a Helm release; set the parameter "releaseName" `+
			`to at most 53 lower-case letters, digits, dashes and dots`, job.release)
	}
	if params.apiVersions != nil {
		job.apiVersions = params.apiVersions
	}
	from, given := "KUBE_VERSION", app.kubeVersion
	if params.kubeVersion != "" {
		from, given = `parameter "kubeVersion"`, params.kubeVersion
	}
	if given != "" {
		// As Argo CD does, drop a vendor's suffix: charts take it for a pre-release.
		parsed, err := version.ParseGeneric(given)
		if err != nil {
			return job, fmt.Errorf("%s is %q; it must be a version such as 1.34.0", from, given)
		}
		job.kubeVersion = parsed.String()
	}
	var err error
	if job.set, err = assignments("set", params.set); err != nil {
		return job, err
	}
	job.setString, err = assignments("setString", params.setString)
	return job, err
}

// loadChart reads a chart of the repository, to check it before Helm gets it.
func loadChart(repo repository, dir string) (*chart.Chart, error) {
	if err := repo.checkTree(dir); err != nil {
		return nil, err
	}
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return nil, loadError(repo.name(dir), dir, err)
	}
	return loaded, nil
}

// withSubcharts lists a chart and all the charts below it.
func withSubcharts(c *chart.Chart) []*chart.Chart {
	all := []*chart.Chart{c}
	for _, subchart := range c.Dependencies() {
		all = append(all, withSubcharts(subchart)...)
	}
	return all
}

var callsNow = regexp.MustCompile(`\{\{[^}]*\bnow\b`)

func readsClock(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Templates, func(template *chart.File) bool { return callsNow.Match(template.Data) }) ||
		slices.ContainsFunc(c.Dependencies(), readsClock)
}
