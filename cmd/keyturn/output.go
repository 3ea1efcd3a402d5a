package main

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"keyturn.dev/keyturn/internal/filter/host"
	"keyturn.dev/keyturn/internal/shared/printable"
)

// output is a command's --output flag, with a way to show a T for each value.
type output[T any] struct {
	chosen  string
	formats map[string]func(T) string
}

// newOutput adds the flag. Every command has table and json, and one more format.
func newOutput[T any](cmd *cobra.Command, table func(T, bool) string, name string, third func(T) string) *output[T] {
	o := &output[T]{formats: map[string]func(T) string{
		"table": func(value T) string { return table(value, wantsColour()) },
		"json":  asJSON[T],
		name:    third,
	}}
	cmd.Flags().StringVarP(&o.chosen, "output", "o", "table", "the `FORMAT`: table, json or "+name)
	completeWith(cmd, "output", o.names()...)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if o.formats[o.chosen] == nil {
			return usagef("--output: %q is not known; use one of: %s", o.chosen, strings.Join(o.names(), ", "))
		}
		return nil
	}
	return o
}

func (o *output[T]) names() []string { return slices.Sorted(maps.Keys(o.formats)) }

func (o *output[T]) print(cmd *cobra.Command, value T) error {
	return host.WriteOutput(cmd.OutOrStdout(), []byte(o.formats[o.chosen](value)))
}

func asJSON[T any](value T) string {
	text, err := printable.JSON(value)
	cobra.CheckErr(err) // reports are strings and lists, which always encode
	return text
}

func wantsColour() bool {
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(os.Stdout.Fd()))
}
