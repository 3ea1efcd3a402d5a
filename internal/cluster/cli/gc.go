package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/ops"
)

// GC deletes the copies that nothing holds, and says what holds the others.
func (s Session) GC(ctx context.Context) error {
	inventories, err := s.inventories(ctx)
	if err != nil {
		return err
	}
	errs := slices.Clone(inventories[0].Unlisted)
	rows := [][]string{{"NAMESPACE", "COPY", "RESULT", "HELD BY"}}
	for _, inv := range inventories {
		outcomes, err := s.collect(ctx, inv)
		errs = append(errs, err)
		for _, outcome := range outcomes {
			result := string(outcome.Fate)
			if outcome.Fate == ops.Deleted {
				result += s.dryRunNote()
			}
			rows = append(rows, []string{inv.Namespace, outcome.Copy.String(), result, describeHolds(outcome.Holds)})
		}
	}
	if len(rows) > 1 {
		errs = append(errs, s.printTable(rows))
	} else if errors.Join(errs...) == nil {
		s.sayNone("copies")
	}
	return errors.Join(errs...)
}

// collect returns the fate of each copy in a namespace, by kind and name.
func (s Session) collect(ctx context.Context, inv *cluster.Inventory) ([]ops.Outcome, error) {
	var free []gc.Verdict
	var outcomes []ops.Outcome
	for _, v := range s.Ops.Judge(ctx, inv, ops.Thorough) {
		if v.Free() {
			free = append(free, v)
		} else {
			outcomes = append(outcomes, ops.Outcome{Verdict: v, Fate: ops.Kept})
		}
	}
	collected, err := s.Ops.Collect(ctx, free)
	outcomes = append(outcomes, collected...)
	slices.SortFunc(outcomes, func(a, b ops.Outcome) int { return a.Copy.Compare(b.Copy.Key) })
	return outcomes, err
}

// describeHolds gives "template: Deployment/web; pod: Pod/web-1, Pod/web-2".
func describeHolds(holds []gc.Hold) string {
	var groups, names []string
	for i, hold := range holds {
		names = append(names, hold.By)
		if i+1 == len(holds) || holds[i+1].Reason != hold.Reason {
			groups, names = append(groups, string(hold.Reason)+": "+cluster.Abridge(names)), nil
		}
	}
	return orDash(strings.Join(groups, "; "))
}

func orDash(text string) string {
	if text == "" {
		return "-"
	}
	return text
}
