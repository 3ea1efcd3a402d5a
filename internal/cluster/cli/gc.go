package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/ops"
)

// GC deletes the copies that nothing uses, and says what keeps the others.
func (s Session) GC(ctx context.Context) error {
	inventories, err := s.inventories(ctx)
	if err != nil {
		return err
	}
	errs := inventories[0].Errors()
	rows := [][]string{{"NAMESPACE", "COPY", "RESULT", "HELD BY"}}
	for _, inv := range inventories {
		outcomes, err := s.collect(ctx, inv)
		if errs = append(errs, err); inv.Objects[ops.PinKey] != nil {
			errs = append(errs, s.dropPinKey(ctx, inv.Name))
		}
		for _, outcome := range outcomes {
			result := string(outcome.Result)
			if outcome.Result == ops.Deleted {
				result += s.dryRunNote()
			}
			rows = append(rows, []string{inv.Name, outcome.Copy.String(), result, describeBlockers(outcome.Blockers)})
		}
	}
	if len(rows) > 1 {
		errs = append(errs, s.printTable(rows))
	} else if errors.Join(errs...) == nil {
		s.sayNone("copies")
	}
	return errors.Join(errs...)
}

func (s Session) dropPinKey(ctx context.Context, namespace string) error {
	dropped, err := s.Ops.DropPinKey(ctx, s.Ops.Inventory(ctx, namespace))
	if dropped {
		fmt.Fprintf(s.Err, "%s is deleted%s, since no live copy is left.\n", s.name(cluster.KeyOf(namespace, ops.PinKey)), s.dryRunNote())
	}
	return err
}

// collect returns the fate of each copy in a namespace, by kind and name.
func (s Session) collect(ctx context.Context, inv *cluster.Inventory) ([]ops.Outcome, error) {
	var free []gc.Verdict
	var outcomes []ops.Outcome
	for _, v := range s.Ops.Judge(ctx, inv, ops.Thorough) {
		if v.Free() {
			free = append(free, v)
		} else {
			outcomes = append(outcomes, ops.Outcome{Verdict: v, Result: ops.Kept})
		}
	}
	collected, err := s.Ops.Collect(ctx, free)
	outcomes = append(outcomes, collected...)
	slices.SortFunc(outcomes, func(a, b ops.Outcome) int { return a.Copy.Compare(b.Copy.Key) })
	return outcomes, err
}

// describeBlockers gives "template: Deployment/web; pod: Pod/web-1, Pod/web-2".
func describeBlockers(blockers []gc.Blocker) string {
	var groups, names []string
	for i, blocker := range blockers {
		names = append(names, blocker.By)
		if i+1 == len(blockers) || blockers[i+1].Kind != blocker.Kind {
			groups, names = append(groups, string(blocker.Kind)+": "+cluster.Abridge(names)), nil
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
