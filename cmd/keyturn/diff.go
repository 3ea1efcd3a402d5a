package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/diff"
	"keyturn.dev/keyturn/internal/filter/host"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/filter/view"
)

func newDiffCommand(f *filterFlags) *cobra.Command {
	var exitCode, adopt bool
	cmd := &cobra.Command{
		Use:   "diff [flags] OLD NEW",
		Short: "Say which workloads will roll between two renders, and why",
		Long: `diff compares two renders, each a file, a directory, a pipe, or - for standard
input. It lists the workloads that will roll, with the Secrets and the keys that
changed, and the Secrets that change without a roll. It never shows a value.

A render that keyturn has filtered is taken as it is, and a raw one as the filter
would leave it under these flags. A raw OLD before a filtered NEW is adoption.

Exit status: 0 done, 1 bad input or Config, 2 bad usage, and with --exit-code,
3 if something rolls.`,
		Example: `  # What will this upgrade roll?
  keyturn diff -n apps <(helm get manifest demo -n apps) \
    <(helm template demo ./chart -n apps --is-upgrade --dry-run=server)

  # Does the chart make random Secrets?
  keyturn diff --exit-code <(helm template demo ./chart) <(helm template demo ./chart)

  # For a comment on a pull request
  keyturn diff -o markdown rendered-main/ rendered-branch/`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) != 2 {
				return usagef("diff takes two renders, OLD and NEW, and was given %d; see keyturn diff --help", len(paths))
			}
			if paths[0] == host.Stdin && paths[1] == host.Stdin {
				return usagef("only one render can come from standard input; give the other as a file")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if something rolls")
	cmd.Flags().BoolVar(&adopt, "adopt", false, "OLD runs without keyturn, though neither render is filtered")
	out := newOutput(cmd, view.DiffTable, "markdown", view.DiffMarkdown)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		result, err := f.compare(cmd, paths, adopt)
		if err != nil {
			return err
		}
		f.warn(cmd, result.Warnings...)
		if err := out.print(cmd, result); err != nil {
			return err
		}
		if exitCode && len(result.Rolls) > 0 {
			return errRolls
		}
		return nil
	}
	return cmd
}

func (f *filterFlags) compare(cmd *cobra.Command, paths []string, adopt bool) (*diff.Result, error) {
	opts, err := f.options(cmd)
	if err != nil {
		return nil, err
	}
	var renders [2]*stream.Stream
	for i, side := range []string{"OLD", "NEW"} {
		inputs, err := host.ReadInputs(paths[i:i+1], cmd.InOrStdin(), opts.MaxInput)
		if err == nil {
			renders[i], err = stream.Read(inputs...)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", side, err)
		}
	}
	result, err := diff.Compare(renders[0], renders[1], diff.Options{
		Options: plan.Options{Config: opts.Config, Defaults: opts.Defaults, HashKey: opts.HashKey, Helm: config.HelmVersion(opts.HelmVersion)},
		Adopt:   adopt,
	})
	if err == nil && f.strict {
		err = plan.Strictly(result.Warnings)
	}
	return result, err
}
