package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/status"
)

// Format is how Status prints.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
)

// Status prints as much as it can learn, and returns how many problems that
// showed. It is a dry run of everything else.
func (s Session) Status(ctx context.Context, format Format) (problems int, _ error) {
	s.Ops = &ops.Ops{Client: s.Ops.Client, Roll: s.Ops.Roll, GC: s.Ops.GC, DryRun: true}
	inventories, err := s.inventories(ctx)
	if err != nil {
		return 0, err
	}
	errs := slices.Clone(inventories[0].Unlisted)
	var all status.Report
	for _, inv := range inventories {
		report, err := s.inspect(ctx, inv)
		errs = append(errs, err)
		all.Secrets = append(all.Secrets, report.Secrets...)
		all.Workloads = append(all.Workloads, report.Workloads...)
		all.Problems = append(all.Problems, report.Problems...)
	}
	if format == JSON {
		errs = append(errs, s.printJSON(all))
	} else {
		errs = append(errs, s.printTables(all))
	}
	return len(all.Problems), errors.Join(errs...)
}

func (s Session) inspect(ctx context.Context, inv *cluster.Inventory) (status.Report, error) {
	facts := status.Facts{Inventory: inv, Following: map[cluster.Key]status.Following{}}
	outcomes, collectErr := s.collect(ctx, inv)
	for _, outcome := range outcomes {
		facts.Verdicts = append(facts.Verdicts, outcome.Verdict)
	}
	edited, editedErr := s.Ops.Edited(ctx, inv, &ops.Edits{})
	facts.Edited = edited
	errs := []error{collectErr, editedErr}

	var problems []cluster.Problem
	for _, h := range inv.SortedHolders() {
		if !h.Follows() {
			continue
		}
		synced, err := s.Ops.Sync(ctx, h.Key, ops.Pace{})
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name(h.Key), err))
		} else if synced.Follows {
			facts.Following[h.Key] = status.Following{Sights: synced.Sights, Due: synced.Due(), Wait: synced.Wait, Unseen: synced.First}
			problems = append(problems, synced.Troubles()...)
		}
	}
	targets := publications(inv)
	for _, target := range slices.SortedFunc(maps.Keys(targets), cluster.Key.Compare) {
		d, err := s.Ops.Publish(ctx, target, targets[target])
		problems, errs = append(problems, d.Problems...), append(errs, err)
	}
	report := status.Build(facts)
	report.Problems = append(report.Problems, problems...)
	return report, errors.Join(errs...)
}
