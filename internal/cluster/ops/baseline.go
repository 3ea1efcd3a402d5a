package ops

import (
	"context"
	"errors"
	"fmt"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/kube"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// stored is a workload's baseline and the Secret that holds it. Either can be nil.
type stored struct {
	secret   *cluster.Object
	baseline *roll.Baseline
	problems []cluster.Problem
}

func baselineKey(workload cluster.Key) cluster.Key {
	return kube.KeyOf(workload.Namespace, roll.BaselineName(workload))
}

func (o *Ops) loadBaseline(ctx context.Context, workload cluster.Identity) (stored, error) {
	if baseline, found := o.pretended.Load(workload.Key); found {
		return stored{baseline: baseline.(*roll.Baseline)}, nil
	}
	secret, err := o.Client.Object(ctx, baselineKey(workload.Key))
	switch {
	case secret == nil:
		return stored{}, err
	case secret.Type != marks.Baseline:
		return stored{}, fmt.Errorf("the Secret %s is not keyturn's, but has the name of the baseline of %s; rename it", secret.Name, workload)
	case secret.Owner != "" && secret.Owner != workload.UID:
		// It was a former workload's. One with no owner is kept: an orphaning
		// delete left the pods too.
		return stored{secret: secret}, nil
	}
	baseline, err := roll.ParseBaseline(secret.Data[roll.BaselineKey])
	if errors.Is(err, roll.ErrNewerBaseline) {
		return stored{}, fmt.Errorf("cannot use the baseline %s: %w", secret.Name, err)
	}
	s := stored{secret: secret, baseline: baseline}
	if err != nil {
		s.problems = append(s.problems, cluster.Problem{Object: workload, Reason: cluster.BadBaseline, Message: fmt.Sprintf(
			"the baseline %s starts afresh, since %v; restart the workload if it has missed a change", secret.Name, err)})
	}
	return s, nil
}

func (o *Ops) saveBaseline(ctx context.Context, workload cluster.Identity, baseline roll.Baseline, over stored) error {
	if o.DryRun {
		o.pretended.Store(workload.Key, &baseline)
		return nil
	}
	err := o.Client.Save(ctx, kube.OwnSecret{
		Namespace: workload.Namespace, Name: baselineKey(workload.Key).Name,
		Type: marks.Baseline, Label: marks.Baseline, Owner: &workload,
		Data: map[string][]byte{roll.BaselineKey: baseline.Encode()},
	}, over.secret)
	if isNamespaceGoing(err) {
		return nil
	}
	return err
}

// DropLapsed deletes the baselines of workloads that no longer follow anything.
// Kubernetes does that for workloads that are deleted.
func (o *Ops) DropLapsed(ctx context.Context, inv *cluster.Inventory) error {
	var errs []error
	for _, baseline := range inv.Select(func(m cluster.Meta) bool { return m.IsBaseline }) {
		owner, found := inv.Holders[baseline.Owner]
		if !found || owner.Follows() || owner.Deleting || baseline.Key != baselineKey(owner.Key) || o.DryRun {
			continue
		}
		// The inventory can be older than the baseline.
		now, err := o.Client.Holder(ctx, owner.Key)
		if now != nil && !now.Follows() && !now.Deleting {
			err = o.Client.Delete(ctx, baseline.Identity)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
