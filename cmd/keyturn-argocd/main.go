// Command keyturn-argocd is keyturn as an Argo CD config management plugin: it
// renders an app's directory, then filters it.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"keyturn.dev/keyturn/internal/filter/argocd"
	"keyturn.dev/keyturn/internal/filter/host"
	"keyturn.dev/keyturn/internal/shared/version"
	"keyturn.dev/keyturn/render"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// failure is an error in the app or the sidecar, as opposed to the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func main() {
	log.SetOutput(&withheldLog{to: os.Stderr})
	cmd, err := newRoot().ExecuteC()
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "keyturn-argocd:", err)
	if errors.Is(err, render.ErrNoHashKey) {
		os.Exit(exitUsage)
	}
	if _, ok := errors.AsType[failure](err); ok {
		os.Exit(exitFailure)
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	os.Exit(exitUsage)
}

// withheldLog takes the standard logger, where Helm and kustomize print values.
type withheldLog struct {
	to   io.Writer
	once sync.Once
}

func (l *withheldLog) Write(line []byte) (int, error) {
	l.once.Do(func() {
		fmt.Fprintln(l.to, "keyturn-argocd: note: Helm or kustomize logged something that could quote a Secret; "+
			"run it in a checkout to see what")
	})
	return len(line), nil
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "keyturn-argocd",
		Short: "keyturn as an Argo CD config management plugin",
		Long: `keyturn-argocd renders an Argo CD app (a Helm chart, a kustomization, or plain
YAML and JSON) and points its workloads at immutable copies of their Secrets.
Argo CD runs it in a sidecar of the repo-server.`,
		Example: `  # See what Argo CD would get for the app in apps/shop
  ARGOCD_APP_NAME=shop ARGOCD_APP_NAMESPACE=shop keyturn-argocd generate --hash-key-file keyturn.key apps/shop

  # List the parameters that an Application can set
  keyturn-argocd parameters`,
		Version: version.String(),
		Args:    cobra.NoArgs,
		// Help and exit status 0 would look like a render to Argo CD.
		RunE:              func(*cobra.Command, []string) error { return errors.New("name a command: generate or parameters") },
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetVersionTemplate("keyturn-argocd {{.Version}}\n")
	root.AddCommand(newGenerate(), newParameters())
	return root
}

func newGenerate() *cobra.Command {
	var keyFile string
	var strict, noHashKey bool
	cmd := &cobra.Command{
		Use:   "generate [DIR]",
		Short: "Render and filter the app in DIR, or in the current directory",
		Long: `Render the app in DIR, or in the current directory, and print its filtered
manifests. keyturn.yaml in that directory is the Config.

The app is described by Argo CD's build environment:
  ARGOCD_APP_NAME         the release's name, unless the parameter releaseName is set
  ARGOCD_APP_NAMESPACE    the namespace of objects that state none
  ARGOCD_APP_SOURCE_PATH  DIR's path in the repository; without it, .git marks the root
  ARGOCD_APP_PARAMETERS   the Application's plugin parameters, as JSON
  KUBE_VERSION            a chart's .Capabilities.KubeVersion
  KUBE_API_VERSIONS       added to its .Capabilities.APIVersions, comma-separated

A chart is rendered by the program whose absolute path is in KEYTURN_HELM, or else
by the helm on PATH, or else by a built-in Helm 3. Use the version that your
Argo CD has: Helm 4 from Argo CD 3.5.`,
		Example: `  export ARGOCD_APP_NAME=shop ARGOCD_APP_NAMESPACE=shop KUBE_VERSION=1.34.0
  export KEYTURN_HASH_KEY=$(cat keyturn.key)
  keyturn-argocd generate apps/shop

  # With a values file
  ARGOCD_APP_PARAMETERS='[{"name": "valueFiles", "array": ["production.yaml"]}]' \
    keyturn-argocd generate apps/shop`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("hash-key-file") && keyFile == "" {
				return errors.New("--hash-key-file is empty; give it a value, or leave it out")
			}
			dir := "."
			if len(args) > 0 {
				dir = args[0]
			}
			opts := argocd.Options{Strict: strict, NoHashKey: &noHashKey}
			if !cmd.Flags().Changed("no-hash-key") {
				var err error
				if opts.NoHashKey, err = host.NoHashKey(); err != nil {
					return err
				}
			}
			if err := generate(cmd, dir, keyFile, opts); err != nil {
				return failure{err}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&keyFile, "hash-key-file", "", "read the hash key from `FILE` instead of KEYTURN_HASH_KEY")
	cmd.Flags().BoolVar(&noHashKey, "no-hash-key", false, "run without a key, so that a name can be used to guess a Secret (default: $"+host.NoHashKeyVariable+")")
	cmd.Flags().BoolVar(&strict, "strict", false, "treat warnings as errors")
	return cmd
}

func generate(cmd *cobra.Command, dir, keyFile string, opts argocd.Options) (err error) {
	if err := argocd.CheckEnvironment(os.Environ()); err != nil {
		return err
	}
	if opts.HashKey, err = host.HashKey(keyFile); err != nil {
		return err
	}
	if opts.Helm, err = argocd.FindHelm(); err != nil {
		return err
	}
	app, err := argocd.NewApp(dir, os.Getenv)
	if err != nil {
		return err
	}
	result, err := argocd.Generate(app, opts)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "keyturn-argocd: warning:", warning)
	}
	return host.WriteOutput(cmd.OutOrStdout(), result.Manifests)
}

func newParameters() *cobra.Command {
	return &cobra.Command{
		Use:     "parameters",
		Short:   "Print the parameters that an Application can set, as JSON for Argo CD's UI",
		Example: `  keyturn-argocd parameters`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			if err := encoder.Encode(argocd.Announcements()); err != nil {
				return failure{err}
			}
			return nil
		},
	}
}
