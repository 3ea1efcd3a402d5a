package render_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/view"
	"keyturn.dev/keyturn/internal/testkit"
	"keyturn.dev/keyturn/render"
)

const goldenDir = "../testdata/golden"

// TestGolden runs each folder group/case. A case has an input, and may have a
// config.yaml, a hash-key, a helm-version and a rerender.yaml. -update rewrites its output and its
// explain.txt, but cannot change what checkGroup demands.
func TestGolden(t *testing.T) {
	inputs, err := filepath.Glob(goldenDir + "/*/*/input.*")
	if err != nil || len(inputs) == 0 {
		t.Fatalf("no golden cases: %v", err)
	}
	for _, file := range inputs {
		dir := filepath.Dir(file)
		group, name := filepath.Base(filepath.Dir(dir)), filepath.Base(dir)
		t.Run(group+"/"+name, func(t *testing.T) {
			opts, input := goldenOptions(t, dir), testkit.Read(t, file)
			output, report := mustRun(t, opts, input)
			explanation := view.ExplainTable(report, false)
			for _, warning := range report.Warnings {
				explanation += "warning: " + warning + "\n"
			}
			testkit.Golden(t, filepath.Join(dir, "output"+filepath.Ext(file)), output)
			testkit.Golden(t, filepath.Join(dir, "explain.txt"), explanation)
			checkGroup(t, group, name, report)
			// In these groups a reference in the input is not the name of its Secret.
			if group != "rerun" && group != "function" {
				checkMeaning(t, []byte(input), []byte(output), opts.Config.Namespace, report.Added)
			}
			if opts.Config.Namespace == "" && strings.Contains(input, "kind: Config\n") {
				opts.Config.Namespace = "apps" // the Config that said so was consumed
			}
			checkSecondPass(t, opts, output)
		})
	}
}

func goldenOptions(t *testing.T, dir string) render.Options {
	var opts render.Options
	if text, err := os.ReadFile(filepath.Join(dir, "config.yaml")); err == nil {
		if opts.Config, err = render.ParseConfig(render.Input{Data: text}); err != nil {
			t.Fatal(err)
		}
	}
	if text, err := os.ReadFile(filepath.Join(dir, "rerender.yaml")); err == nil {
		opts.Rerender = []render.Input{{Data: text}}
	}
	opts.HashKey, _ = os.ReadFile(filepath.Join(dir, "hash-key"))
	helm, _ := os.ReadFile(filepath.Join(dir, "helm-version"))
	opts.HelmVersion = strings.TrimSpace(string(helm))
	return opts
}

func checkGroup(t *testing.T, group, name string, report *render.Report) {
	want := map[string]string{
		"reasons":    name,
		"producers":  "produced",
		"references": "db-cefc053500",
		"workloads":  "db-cefc053500",
		"input":      "db-cefc053500",
	}[group]
	if want != "" && !slices.ContainsFunc(report.Secrets, func(s render.SecretReport) bool { return s.Reason+s.Copy == want }) {
		t.Errorf("no Secret came out as %s: %s", want, asJSON(t, report.Secrets))
	}
}

func TestEachReasonHasAGoldenCase(t *testing.T) {
	for _, reason := range plan.Reasons {
		if _, err := os.Stat(filepath.Join(goldenDir, "reasons", reason.Name)); err != nil {
			t.Error(err)
		}
	}
}
