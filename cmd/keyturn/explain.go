package main

import (
	"errors"

	"github.com/spf13/cobra"

	"keyturn.dev/keyturn/internal/filter/view"
	"keyturn.dev/keyturn/render"
)

func newExplainCommand(f *filterFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags] [FILE|DIR ...]",
		Short: "Say what happens to each Secret, and why",
		Long: `explain runs the filter on the same input and flags, and prints what it did in
place of the manifests: which Secrets are pinned, who reads them, and why the
others are left alone. It never shows a Secret's value. Without a hash key or
--no-hash-key, it shows x for each digit of a hash.`,
		Example: `  # Before adopting keyturn for a chart
  helm template demo ./chart -n apps | keyturn explain -n apps

  # The Secrets that are left alone, for a script
  keyturn explain -o json manifests/ | jq '.secrets[] | select(.action == "left")'

  # A diagram of issuers, Secrets, copies and workloads
  keyturn explain --tls -o mermaid app.yaml`,
	}
	out := newOutput(cmd, view.ExplainTable, "mermaid", view.ExplainMermaid)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if wouldWaitForTyping(paths) {
			return cmd.Help()
		}
		report, err := f.explain(cmd, paths)
		if err != nil {
			return err
		}
		f.warn(cmd, report.Warnings...)
		return out.print(cmd, report)
	}
	return cmd
}

func (f *filterFlags) explain(cmd *cobra.Command, paths []string) (*render.Report, error) {
	opts, inputs, err := f.read(cmd, paths)
	if err != nil {
		return nil, err
	}
	_, report, err := render.Run(opts, inputs...)
	if !errors.Is(err, render.ErrNoHashKey) {
		return report, err
	}
	opts.Config.NoHashKey = new(true)
	if _, report, err = render.Run(opts, inputs...); err == nil {
		view.MaskHashes(report)
	}
	return report, err
}
