package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

const slotPoll = 500 * time.Millisecond

var workloadKinds = map[string]string{
	"deployment": cluster.Deployment, "deploy": cluster.Deployment,
	"statefulset": cluster.StatefulSet, "sts": cluster.StatefulSet,
	"daemonset": cluster.DaemonSet, "ds": cluster.DaemonSet,
}

// ParseWorkload reads "deployment/web" in the spellings that kubectl takes. The
// Key has no namespace.
func ParseWorkload(text string) (cluster.Key, error) {
	kind, name, _ := strings.Cut(text, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), ".apps")
	for _, spelling := range []string{kind, strings.TrimSuffix(kind, "s")} {
		if kind, known := workloadKinds[spelling]; known && name != "" {
			return cluster.Key{Kind: kind, Name: name}, nil
		}
	}
	return cluster.Key{}, fmt.Errorf("%q is not a workload; write deployment/NAME, statefulset/NAME or daemonset/NAME", text)
}

// Sync publishes CAs and then rolls what is due. Given workloads, it does only those.
func (s Session) Sync(ctx context.Context, only []cluster.Key, limits roll.Limits) error {
	workloads, err := s.Ops.Client.Workloads(ctx, s.Namespace)
	if err != nil {
		return err
	}
	slots := roll.NewSlots(limits)
	var keys []cluster.Key
	for _, w := range workloads {
		slots.Observe(w)
		if w.Follows() {
			keys = append(keys, w.Key)
		}
	}
	var errs []error
	if len(only) == 0 {
		errs = append(errs, s.syncSecrets(ctx, workloads))
		if len(keys) == 0 {
			s.sayNone("workloads with " + marks.Follow)
		}
	} else if keys, err = s.pick(keys, only); err != nil {
		return err
	}
	for _, key := range keys {
		if err := s.syncWorkload(ctx, key, slots); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name(key), err))
		}
	}
	return errors.Join(errs...)
}

func (s Session) pick(following, only []cluster.Key) ([]cluster.Key, error) {
	var picked []cluster.Key
	for _, key := range only {
		if key.Namespace = s.Namespace; !slices.Contains(following, key) {
			return nil, fmt.Errorf("namespace %s has no %s with the annotation %s", s.Namespace, key, marks.Follow)
		}
		picked = append(picked, key)
	}
	return picked, nil
}

// syncSecrets looks after keyturn's own Secrets: it publishes CAs, and drops
// baselines that have lapsed.
func (s Session) syncSecrets(ctx context.Context, workloads []cluster.Holder) error {
	secrets, err := s.Ops.Client.Metas(ctx, refs.Secret, s.Namespace)
	if err != nil {
		return err
	}
	var errs []error
	for _, inv := range cluster.Gather(s.Namespace, secrets, workloads, nil) {
		errs = append(errs, s.Ops.DropLapsed(ctx, inv))
		targets := publications(inv)
		for _, target := range slices.SortedFunc(maps.Keys(targets), cluster.Key.Compare) {
			d, err := s.Ops.Publish(ctx, target, targets[target])
			s.warn(d.Problems...)
			switch {
			case err != nil:
				errs = append(errs, err)
			case d.Write:
				s.say(target, "published, with %s", d.Contents())
			case d.Current > 0:
				s.say(target, "unchanged")
			}
		}
	}
	return errors.Join(errs...)
}

// publications returns the sources of each CA Secret that is asked for.
func publications(inv *cluster.Inventory) map[cluster.Key][]cluster.Meta {
	targets := map[cluster.Key][]cluster.Meta{}
	for _, source := range inv.Select(func(m cluster.Meta) bool { return m.PublishCA != "" && m.Kind == string(refs.Secret) }) {
		target := cluster.Key{Namespace: source.Namespace, Kind: source.Kind, Name: source.PublishCA}
		targets[target] = append(targets[target], source)
	}
	return targets
}

func (s Session) syncWorkload(ctx context.Context, key cluster.Key, slots *roll.Slots) error {
	synced, err := s.Ops.Sync(ctx, key, ops.Pace{Slots: slots})
	for err == nil && synced.Wait != nil && synced.Wait.Reason == cluster.Queued {
		if err = s.awaitSlot(ctx, key, slots); err == nil {
			synced, err = s.Ops.Sync(ctx, key, ops.Pace{Slots: slots})
		}
	}
	s.warn(synced.Problems...)
	switch {
	case synced.Cause != "":
		s.say(key, "rolled: %s", synced.Cause)
	case err != nil || !synced.Follows:
	case synced.Wait != nil:
		s.say(key, "not rolled: %s, but %s", synced.Decision.Cause(), synced.Wait.Message)
	case synced.First:
		s.say(key, "baseline recorded")
	default:
		s.say(key, "unchanged")
	}
	return err
}

func (s Session) awaitSlot(ctx context.Context, key cluster.Key, slots *roll.Slots) error {
	fmt.Fprintf(s.Err, "%s waits for an earlier roll to finish (--max-in-flight)\n", s.name(key))
	for slots.Full(key, time.Now()) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(slotPoll):
		}
		for _, rolling := range slots.InFlight(time.Now()) {
			switch workload, err := s.Ops.Client.Holder(ctx, rolling); {
			case err != nil:
				return err
			case workload == nil:
				slots.Forget(rolling)
			default:
				slots.Observe(*workload)
			}
		}
	}
	return nil
}
