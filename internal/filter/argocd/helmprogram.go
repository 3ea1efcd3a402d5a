package argocd

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/cli"
)

// FindHelm returns the program that KEYTURN_HELM names, or else the helm on
// PATH, or else "". The sidecar names its program, so that a missing one is an
// error and not a silent change of Helm's version.
func FindHelm() (string, error) {
	named := os.Getenv("KEYTURN_HELM")
	if named == "" {
		// A match in the current directory, which is the app's, comes with an error.
		if path, err := exec.LookPath("helm"); err == nil && filepath.IsAbs(path) {
			return path, nil
		}
		return "", nil
	}
	if _, err := exec.LookPath(named); err != nil || !filepath.IsAbs(named) {
		return "", fmt.Errorf("KEYTURN_HELM is %q, which is not the absolute path of a program; "+
			"in the sidecar, check the init container keyturn-copy-helm and the volume keyturn-bin", named)
	}
	return named, nil
}

// helmProgram runs helm with the arguments that Argo CD's own Helm source gives it.
type helmProgram struct {
	path string
	work workspace
}

// programError is a failure of the program itself. It quotes nothing of the app.
type programError struct{ error }

func (helmProgram) String() string { return "helm" }

func (helmProgram) accept(*chart.Chart, []valuesLayer) error { return nil }

func (p helmProgram) buildDependencies(dir string) error {
	// Why an index could not be fetched is only on stdout.
	var progress bytes.Buffer
	err := p.run(dir, &progress, []string{"dependency", "build"},
		"HELM_REPOSITORY_CONFIG="+p.work.repositoryConfig(), "HELM_REGISTRY_CONFIG="+cli.New().RegistryConfig)
	return withProgress(err, progress.String())
}

func (p helmProgram) template(job templateJob) ([]byte, error) {
	args := []string{"template", ".", "--name-template", job.release, "--namespace", job.namespace}
	each := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag, value)
			}
		}
	}
	each("--kube-version", job.kubeVersion)
	each("--set", job.set...)
	each("--set-string", job.setString...)
	each("--values", job.valueFiles...)
	each("--api-versions", job.apiVersions...)
	if !job.skipCRDs {
		args = append(args, "--include-crds")
	}
	if job.skipSchemaValidation {
		args = append(args, "--skip-schema-validation")
	}
	if job.skipTests {
		args = append(args, "--skip-tests")
	}
	if job.skipHooks {
		args = append(args, "--no-hooks")
	}
	var manifests bytes.Buffer
	if err := p.run(job.dir, &manifests, args); err != nil {
		return nil, err
	}
	return manifests.Bytes(), nil
}

// errorReport is what helm prints last, after any warnings.
var errorReport = regexp.MustCompile(`(?ms)^Error: (.*?)\s*(Use --debug flag[^\n]*\s*)?\z`)

func (p helmProgram) run(dir string, stdout *bytes.Buffer, args []string, env ...string) error {
	var stderr bytes.Buffer
	cmd := exec.Command(p.path, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(p.environment(), env...), stdout, &stderr
	err := cmd.Run()
	if err == nil {
		if stderr.Len() > 0 {
			log.Print("helm wrote to stderr")
		}
		return nil
	}
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		return programError{fmt.Errorf("%w; the program must be built for this machine, and in keyturn's image be statically linked", err)}
	}
	if report := errorReport.FindStringSubmatch(stderr.String()); report != nil {
		return errors.New(report[1])
	}
	return programError{fmt.Errorf("%s crashed or was killed (%w); check the sidecar's memory limit", p.path, err)}
}

// withheldVariables hold the hash key and the app's values, or would change what helm does.
var withheldVariables = []string{"KEYTURN_", "ARGOCD_", "PARAM_", "HELM_", "KUBE"}

// environment gives helm an empty home, as Argo CD does, and so no plugins.
// Proxies and CAs are passed on.
func (p helmProgram) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(withheldVariables, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return append(env,
		"XDG_CACHE_HOME="+p.work.path("cache"),
		"XDG_CONFIG_HOME="+p.work.path("config"),
		"XDG_DATA_HOME="+p.work.path("data"),
		"HELM_CONFIG_HOME="+p.work.path("config"),
		"KUBECONFIG="+p.work.path("no-kubeconfig"),
	)
}
