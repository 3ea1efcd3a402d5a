package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"keyturn.dev/keyturn/internal/filter/host"
	"keyturn.dev/keyturn/internal/filter/suggest"
	"keyturn.dev/keyturn/internal/shared/version"
	"keyturn.dev/keyturn/render"
)

func newRootCommand() *cobra.Command {
	f := &filterFlags{}
	root := &cobra.Command{
		Use:   "keyturn [flags] [FILE|DIR ...]",
		Short: "Make a changed Secret an ordinary rollout",
		Long: `keyturn filters Kubernetes manifests. It points workloads at immutable copies of
their Secrets, named after their content, so that a changed Secret rolls exactly
the workloads that read it. It stamps a hash of their certificates on pod
templates, and with --tls it adds a cert-manager chain.

It reads standard input unless it is given paths, and needs no cluster. It needs a
hash key, so that nobody can guess a Secret from its copy's name.

Exit status: 0 done, 1 bad input or Config, 2 bad usage or no hash key.`,
		Example: `  # Make a key once, and keep it
  openssl rand -hex 32 >keyturn.key
  export KEYTURN_HASH_KEY=$(cat keyturn.key)

  # In a pipe
  helm template demo ./chart | keyturn -n apps | kubectl apply -n apps -f -

  # As Helm's post-renderer, here with a certificate chain
  helm upgrade --install demo ./chart -n apps --post-renderer keyturn \
    --post-renderer-args=--namespace=apps --post-renderer-args=--tls

  # On files, leaving some Secrets alone
  keyturn --exclude '*-webhook-cert' manifests/`,
		Version:       version.String(),
		Args:          cobra.ArbitraryArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if wouldWaitForTyping(paths) {
				return cmd.Help()
			}
			if err := checkCommandTypo(cmd, paths); err != nil {
				return err
			}
			opts, inputs, err := f.read(cmd, paths)
			if err != nil {
				return err
			}
			output, report, err := render.Run(opts, inputs...)
			if err != nil {
				return err
			}
			f.warn(cmd, report.Warnings...)
			return host.WriteOutput(cmd.OutOrStdout(), output)
		},
	}
	f.register(root)
	root.SetFlagErrorFunc(describeFlagError)
	root.AddCommand(newExplainCommand(f), newDiffCommand(f))
	return root
}

// read returns what to filter, and how. With no paths it reads standard input.
func (f *filterFlags) read(cmd *cobra.Command, paths []string) (render.Options, []render.Input, error) {
	opts, err := f.options(cmd)
	if err != nil {
		return opts, nil, err
	}
	if len(paths) == 0 {
		paths = []string{host.Stdin}
	}
	inputs, err := host.ReadInputs(paths, cmd.InOrStdin(), opts.MaxInput)
	if err != nil {
		return opts, nil, err
	}
	host.TuneCollector(inputs)
	return opts, inputs, nil
}

func (f *filterFlags) warn(cmd *cobra.Command, warnings ...string) {
	if f.quiet {
		return
	}
	for _, warning := range warnings {
		fmt.Fprintf(cmd.ErrOrStderr(), "keyturn: warning: %s\n", warning)
	}
}

func wouldWaitForTyping(paths []string) bool {
	return len(paths) == 0 && term.IsTerminal(int(os.Stdin.Fd()))
}

// checkCommandTypo catches "keyturn explian", which would be taken for a file.
func checkCommandTypo(root *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	if _, err := os.Stat(paths[0]); errors.Is(err, fs.ErrNotExist) {
		if paths[0] == "version" {
			return usagef(`there is no command or file "version"; did you mean --version?`)
		}
		var names []string
		for _, command := range root.Commands() {
			names = append(names, command.Name())
		}
		if near := suggest.Closest(paths[0], names); near != "" {
			return usagef("there is no command or file %q; did you mean %s?", paths[0], near)
		}
	}
	return nil
}

func describeFlagError(cmd *cobra.Command, err error) error {
	if unknown, found := errors.AsType[*pflag.NotExistError](err); found {
		name := unknown.GetSpecifiedName()
		if strings.Contains(name, " ") {
			return usagef("%w; give each flag as an argument of its own, which under Helm means one --post-renderer-args for each", err)
		}
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		if near := suggest.Closest(name, names); near != "" {
			return usagef("%w; did you mean --%s?", err, near)
		}
	}
	return usagef("%w; see %s --help", err, cmd.CommandPath())
}
