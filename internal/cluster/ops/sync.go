package ops

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/kube"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/cluster/status"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Pace is the caller's say in when a roll is made. The zero value rolls at once.
type Pace struct {
	// LastRolling is when the workload was last seen in a rollout, if known.
	LastRolling time.Time
	// Settle is asked first about a roll that is due, and can put it off.
	Settle func(liveHash string) *roll.Wait
	Slots  *roll.Slots
}

// Synced is the outcome of Sync.
type Synced struct {
	// Follows is false if the workload is gone or follows nothing.
	Follows bool
	roll.Decision
	// First means that this was the first sighting.
	First bool
	// Cause is why it was rolled, or empty if it was not.
	Cause string
	// Wait is why a roll that is due was not made.
	Wait *roll.Wait
}

// Following gives the outcome to package status.
func (s Synced) Following() status.Following {
	return status.Following{Sights: s.Sights, Due: s.Wait != nil, Wait: s.Wait}
}

// Troubles returns what a person should hear of.
func (s Synced) Troubles() []cluster.Problem {
	if s.Wait == nil || !s.Wait.NeedsAttention() {
		return s.Problems
	}
	return append(slices.Clone(s.Problems), cluster.Problem{Object: s.Workload.Identity, Reason: s.Wait.Reason, Message: s.Wait.Message})
}

// Sync rolls a workload if what it follows has changed. Cause is set even with
// an error, if the roll was made and its record failed; the next Sync mends that.
func (o *Ops) Sync(ctx context.Context, key cluster.Key, pace Pace) (Synced, error) {
	var synced Synced
	var cause string
	err := untilSettled(func() (err error) {
		synced, err = o.syncOnce(ctx, key, pace)
		if synced.Cause != "" {
			cause = synced.Cause
		}
		return err
	})
	synced.Cause = cause
	return synced, err
}

func (o *Ops) syncOnce(ctx context.Context, key cluster.Key, pace Pace) (Synced, error) {
	// The workload is read first and patched only at that version, so of two
	// who sync at once, the one with the older facts loses.
	workload, err := o.Client.Holder(ctx, key)
	if err != nil {
		return Synced{}, err
	}
	if workload == nil || !workload.Follows() {
		o.pretended.Delete(key)
		return Synced{}, nil
	}
	synced := Synced{Follows: true, Decision: roll.Decision{Workload: *workload}}
	stored, err := o.loadBaseline(ctx, workload.Identity)
	if err != nil {
		return synced, err
	}
	facts := roll.Facts{Workload: *workload, Baseline: stored.baseline, LastRolling: pace.LastRolling}
	if synced.First = stored.baseline == nil; synced.First {
		facts.Salt = make([]byte, roll.SaltSize)
		rand.Read(facts.Salt)
	}
	if facts.Objects, err = o.readFollowed(ctx, *workload); err != nil {
		return synced, err
	}
	facts.Now = time.Now()
	synced.Decision = roll.Decide(facts, o.Roll)
	synced.Problems = append(synced.Problems, stored.problems...)

	if synced.Due() {
		if synced.Wait, err = o.reasonToWait(ctx, synced.Decision, pace); err != nil {
			return synced, err
		}
	}
	if synced.Due() && synced.Wait == nil {
		// Patch, then record. The other order would lose a roll to a crash in
		// between, and this one finds the patch already made.
		if err := o.patch(ctx, synced.Decision, pace); err != nil {
			return synced, err
		}
		synced.Cause = synced.Decision.Cause()
		return synced, o.saveBaseline(ctx, workload.Identity, synced.Rolled, stored)
	}
	note := synced.Note
	if note == nil && stored.secret != nil && stored.secret.Owner == "" {
		note = stored.baseline
	}
	if note == nil {
		return synced, nil
	}
	return synced, o.saveBaseline(ctx, workload.Identity, *note, stored)
}

func (o *Ops) readFollowed(ctx context.Context, workload cluster.Holder) (map[marks.Name]*cluster.Object, error) {
	objects := map[marks.Name]*cluster.Object{}
	readings, _ := roll.Followed(workload)
	for _, reading := range readings {
		object, err := o.Client.Object(ctx, kube.KeyOf(workload.Namespace, reading.ID))
		if err != nil {
			return nil, err
		}
		if object != nil {
			objects[reading.ID] = object
		}
	}
	return objects, nil
}

func (o *Ops) reasonToWait(ctx context.Context, d roll.Decision, pace Pace) (*roll.Wait, error) {
	if pace.Settle != nil {
		if wait := pace.Settle(d.LiveHash); wait != nil {
			return wait, nil
		}
	}
	paused, err := o.Client.NamespacePaused(ctx, d.Workload.Namespace)
	if err != nil {
		return nil, err
	}
	around := roll.Surroundings{NamespacePaused: paused}
	for _, name := range d.Prerequisites() {
		meta, err := o.Client.Meta(ctx, kube.KeyOf(d.Workload.Namespace, name))
		if err != nil {
			return nil, err
		}
		if meta == nil {
			around.Missing = append(around.Missing, name)
		}
	}
	if wait := d.Check(around, o.Roll); wait != nil || pace.Slots == nil || o.DryRun {
		return wait, nil
	}
	return pace.Slots.Take(d.Workload, time.Now()), nil
}

func (o *Ops) patch(ctx context.Context, d roll.Decision, pace Pace) error {
	if o.DryRun {
		return nil
	}
	err := o.Client.SetLiveHash(ctx, d.Workload.Identity, d.LiveHash)
	if err != nil && pace.Slots != nil {
		pace.Slots.Cancel(d.Workload.Key)
	}
	return err
}
