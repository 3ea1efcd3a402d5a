package render_test

import (
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/render"
)

var afterReloader = render.Options{Config: render.Config{Namespace: "apps", ReloaderAnnotations: new(true)}}

func TestWhatTheFilterMakesOfReloadersAnnotations(t *testing.T) {
	const (
		auto    = `reloader.stakater.com/auto: "true"`
		exclude = "secrets.exclude.reloader.stakater.com/reload: db"
		ignore  = `reloader.stakater.com/ignore: "true"`

		pinned, followed, left = "pinned", "followed", "left"
	)
	db := secret("db", "stringData: {a: b}")
	issued := certificate("c", "secretName: db, secretTemplate: {annotations: {"+ignore+"}}")
	for name, c := range map[string]struct{ others, own, without, with string }{
		"in the stream":           {db, auto, pinned, pinned},
		"elsewhere":               {"", auto, left, followed},
		"listed":                  {"", "secret.reloader.stakater.com/reload: 'd.*'", left, followed},
		"excluded":                {db, auto + ", " + exclude, pinned, left},
		"excluded, elsewhere":     {"", exclude, followed, left},
		"the other kind's":        {db, "configmaps.exclude.reloader.stakater.com/reload: db", pinned, pinned},
		"ignored":                 {annotated(db, ignore), auto, pinned, left},
		"ignored by its producer": {issued, auto, followed, left},
		"ignored, and forced":     {annotated(db, ignore+`, keyturn.dev/pin: "true"`), auto, pinned, pinned},
		"handed over":             {db, exclude + ", keyturn.dev/live-pin: db", pinned, pinned},
		"ignored by keyturn":      {"", auto + ", keyturn.dev/ignore: db", left, left},
		"left to Wave":            {"", auto + `, wave.pusher.com/update-on-config-change: "true"`, left, left},
	} {
		input := c.others + resource("apps/v1", "Deployment", "name: web, annotations: {"+c.own+"}", "spec: {"+readsDB+"}")
		for want, opts := range map[*string]render.Options{&c.without: inApps, &c.with: afterReloader} {
			output, report := mustRun(t, opts, input)
			checkSecondPass(t, opts, output)
			got := left
			if strings.Contains(output, "secretRef: {name: db-") {
				got = pinned
			} else if slices.ContainsFunc(report.Workloads, func(w render.WorkloadReport) bool { return slices.Contains(w.Follow, "secret/db") }) {
				got = followed
			}
			if got != *want {
				t.Errorf("%s, with the flag %t: db is %s, want %s", name, want == &c.with, got, *want)
			}
		}
	}
}

func TestAnExcludeGivesTheBytesOfKeyturnsIgnore(t *testing.T) {
	const exclude, ignore = "secrets.exclude.reloader.stakater.com/reload: db", "keyturn.dev/ignore: db"
	input := secret("db", "stringData: {ca.crt: b}") + annotated(mounting("db"), exclude) + resource("apps/v1", "DaemonSet", "name: agent", "spec: {"+readsDB+"}")
	want, _ := mustRun(t, inApps, strings.Replace(input, exclude, ignore, 1))
	alreadyPinned, _ := mustRun(t, inApps, input)
	for _, input := range []string{input, alreadyPinned} {
		got, _ := mustRun(t, inApps, input+configDocument("reloaderAnnotations: true"))
		if !strings.Contains(got, "secretName: db}") || strings.Count(got, "tls-hash") != 1 {
			t.Errorf("web still rolls for db:\n%s", got)
		}
	}
	if got, _ := mustRun(t, afterReloader, input); strings.Replace(got, exclude, ignore, 1) != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestExplainNamesTheExclude(t *testing.T) {
	_, report := mustRun(t, afterReloader, secret("db", "stringData: {a: b}")+annotated(mounting("db"), "secrets.exclude.reloader.stakater.com/reload: db"))
	const want = "secrets.exclude.reloader.stakater.com/reload says not to restart Deployment/web for it; change that annotation to pin it"
	if got := report.Secrets[0].Explanation; got != want {
		t.Errorf("got %q", got)
	}
}

// Helm 3 sends a null on at each upgrade, which would erase keyturn.dev/live-hash.
func TestNullAnnotationsAreMendedForReloadersFollowers(t *testing.T) {
	input := resource("apps/v1", "Deployment", `name: web, annotations: {configmap.reloader.stakater.com/auto: "true"}`,
		"spec: {template: {metadata: {annotations: null}, spec: {containers: []}}}")
	with, _ := mustRun(t, afterReloader, input)
	if without, _ := mustRun(t, inApps, input); without != input || !strings.Contains(with, "annotations: {}") {
		t.Errorf("without the flag:\n%s\nwith it:\n%s", without, with)
	}
}

func TestADeploymentConfigIsNotLeftToReloader(t *testing.T) {
	_, report := mustRun(t, inApps, resource("apps.openshift.io/v1", "DeploymentConfig", `name: web, annotations: {reloader.stakater.com/auto: "true"}`, "spec: {"+readsDB+"}"))
	if got := report.Workloads[0].RestartedBy; got != "" {
		t.Errorf("it is said to be restarted by %s", got)
	}
}
