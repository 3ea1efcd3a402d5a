package ops

import (
	"context"
	"fmt"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Rewrite stores a baseline that a command has changed. The next sync acts on it.
func (o *Ops) Rewrite(ctx context.Context, step *Step, b baseline.Baseline) error {
	return o.save(ctx, step, b)
}

// CheckVersion says why a workload cannot be given a version of an object that it reads, or returns nil.
func (o *Ops) CheckVersion(ctx context.Context, step *Step, name marks.Name, suffix string) error {
	others := fmt.Sprintf("`kubectl keyturn history -n %s %s` lists the versions, and --to takes one", step.Namespace, name)
	switch {
	case suffix == "":
		return fmt.Errorf("it has had no earlier version of %s; %s", name, others)
	case suffix == step.Object(name).Pin:
		return nil
	case step.FailedOn(name, suffix):
		return fmt.Errorf("it failed on version %s of %s; %s", suffix, name, others)
	}
	pinned, _ := copies.Pins{name: suffix}.Copy(name)
	object, err := o.Reader.Object(ctx, cluster.KeyOf(step.Namespace, pinned))
	if err != nil {
		return err
	}
	input := step.Inputs[slices.IndexFunc(step.Inputs, func(i follow.Input) bool { return i.ID == name })]
	list, err := o.Revoked(ctx, step.Namespace)
	if err != nil {
		return err
	}
	seen := roll.Observe(step.memory.stored.salt, input, object)
	seen.Revoked = (&revocations{list: list}).isRevoked(roll.Need{Object: pinned, Input: input}, object)
	why := seen.Unsound(o.Clock.Now())
	if object != nil && (!object.IsLive || object.Source != name.Name) {
		why = "is not a live copy of " + name.String()
	}
	if why != "" {
		return fmt.Errorf("%s %s; %s", pinned, why, others)
	}
	return nil
}
