package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/act/api"
	"keyturn.dev/keyturn/internal/cluster/act/rotate"
	"keyturn.dev/keyturn/internal/cluster/observe/follow"
)

// This is what enable and disable say before they change anything.

// wholeNamespace returns an inventory that lacks nothing which a preview rests on.
func (s Session) wholeNamespace(ctx context.Context) (*cluster.Inventory, error) {
	inventories, err := s.inventories(ctx)
	if err != nil {
		return nil, err
	}
	inv := inventories[0]
	return inv, errors.Join(append(inv.Errors(), inv.NamespaceErr)...)
}

// look makes a plan that is not applied.
func (s Session) look(ctx context.Context, inv *cluster.Inventory, memory *rotate.Memory) *rotate.Plan {
	dry := *s.Rotator
	dry.Writer, dry.Events = api.DryRun{}, api.DryRun{}
	return dry.Plan(ctx, inv, memory)
}

// withLivePin returns an inventory as it would be with another annotation on its namespace.
func withLivePin(inv *cluster.Inventory, list string) *cluster.Inventory {
	changed, namespace := *inv, *inv.Namespace
	namespace.Settings.LivePin, changed.Namespace, changed.Workloads = list, &namespace, maps.Clone(inv.Workloads)
	return &changed
}

func lacksAdmission(step *rotate.Step) bool {
	return step.Wait != nil && step.Wait.Reason == cluster.NotBound
}

// printRestarts lists the rolls that a plan needs, in the order in which they get their turn.
func (s Session) printRestarts(plan *rotate.Plan) error {
	steps := slices.DeleteFunc(slices.Clone(plan.Steps), func(step *rotate.Step) bool { return step.Need == "" || lacksAdmission(step) })
	if len(steps) == 0 {
		_, err := fmt.Fprintln(s.Out, "Nothing restarts.")
		return err
	}
	turn := func(step *rotate.Step) int {
		switch {
		case step.Wait == nil:
			return 0
		case step.Wait.Reason == cluster.AwaitingStage:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(steps, func(a, b *rotate.Step) int {
		return cmp.Or(turn(a)-turn(b), cmp.Compare(a.Rank(), b.Rank()), a.Risk()-b.Risk())
	})
	rows := [][]string{{"NAMESPACE", "RESTARTS", "PODS", "RISK", "WHEN"}}
	for _, step := range steps {
		rows = append(rows, []string{"", step.String(), fmt.Sprint(step.Status.Replicas), orDash(risksOf(step.Follower)), whenOf(step)})
	}
	return s.printTable(rows)
}

func risksOf(f *follow.Follower) string {
	var risks []string
	if f.Status.Replicas == 1 {
		risks = append(risks, "single pod")
	}
	if !f.Template.HasReadinessProbe {
		risks = append(risks, "no readiness probe")
	}
	return strings.Join(risks, ", ")
}

func whenOf(step *rotate.Step) string {
	switch {
	case step.Status.Replicas == 0:
		return "it has no pod to restart"
	case step.IsManual():
		return rotate.ManualAdvice
	case step.Wait != nil:
		return "later: " + step.Wait.Message
	}
	return "at once"
}

// printUnprotected lists what pods will go on reading without a pin.
func (s Session) printUnprotected(plan *rotate.Plan) error {
	omissions := follow.Omissions(plan.Inventory, s.Rotator.Reloader)
	for _, step := range plan.Steps {
		for _, input := range step.Inputs {
			switch o := step.Object(input.ID); {
			case input.Pin == follow.NotChosen:
			case o.NotPinned != "":
				omissions = append(omissions, follow.Omission{Reader: step.Key, Object: o.ID, Why: o.NotPinned})
			case lacksAdmission(step):
				omissions = append(omissions, follow.Omission{Reader: step.Key, Object: o.ID, Why: step.Wait.Message})
			}
		}
	}
	if len(omissions) == 0 {
		return nil
	}
	slices.SortStableFunc(omissions, func(a, b follow.Omission) int { return cmp.Or(a.Reader.Compare(b.Reader), cmp.Compare(a.Why, b.Why)) })
	rows, objects := [][]string{{"NAMESPACE", "NOT PROTECTED", "READS", "WHY"}}, []string(nil)
	for i, o := range omissions {
		if objects = append(objects, o.Object.String()); i+1 == len(omissions) || omissions[i+1].Reader != o.Reader || omissions[i+1].Why != o.Why {
			rows, objects = append(rows, []string{"", o.Reader.String(), strings.Join(objects, ","), o.Why}), nil
		}
	}
	fmt.Fprintln(s.Out)
	return s.printTable(rows)
}
