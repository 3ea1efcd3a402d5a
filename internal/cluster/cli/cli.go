// Package cli runs the cluster side once, for kubectl-keyturn, and says what
// it found and did.
package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/ops"
)

// Session is one run of a command.
type Session struct {
	Ops *ops.Ops
	// Namespace is "" for all.
	Namespace string
	Out, Err  io.Writer
}

// say prints one line about an object.
func (s Session) say(key cluster.Key, format string, args ...any) {
	fmt.Fprintf(s.Out, "%s %s%s\n", s.name(key), fmt.Sprintf(format, args...), s.dryRunNote())
}

func (s Session) warn(problems ...cluster.Problem) {
	for _, p := range problems {
		fmt.Fprintf(s.Err, "warning: %s: %s\n", s.name(p.Object.Key), p.Message)
	}
}

func (s Session) name(key cluster.Key) string {
	if s.Namespace == "" {
		return key.Namespace + "/" + key.String()
	}
	return key.String()
}

func (s Session) dryRunNote() string {
	if s.Ops.DryRun {
		return " (dry run)"
	}
	return ""
}

func (s Session) sayNone(what string) {
	if s.Namespace == "" {
		fmt.Fprintf(s.Err, "No %s in any namespace.\n", what)
	} else {
		fmt.Fprintf(s.Err, "No %s in namespace %s.\n", what, s.Namespace)
	}
}

// inventories fails only if nothing at all could be listed, as when the server
// cannot be reached.
func (s Session) inventories(ctx context.Context) ([]*cluster.Inventory, error) {
	all := s.Ops.Client.Inventories(ctx, s.Namespace)
	if unlisted := all[0].Unlisted; len(unlisted) == len(cluster.ObjectKinds)+len(cluster.HolderKinds) {
		return nil, unlisted[0]
	}
	return all, nil
}

// printTable drops the first column, the namespace, if there is only one.
func (s Session) printTable(rows [][]string) error {
	table := tabwriter.NewWriter(s.Out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		if s.Namespace != "" {
			row = row[1:]
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}
