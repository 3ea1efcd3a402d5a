package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/leak"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/revoked"
	"keyturn.dev/keyturn/internal/cluster/standing"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/printable"
)

// Revocation is the command line of revoke.
type Revocation struct {
	Object marks.Name
	// Keys are those whose earlier values to revoke. Nil is all that have changed.
	Keys []string
	// Value is an earlier value of the one key, for when no copy of it is left.
	Value []byte
	// KeepCurrent vouches that the current value is the new one, though it does not look new.
	KeepCurrent bool
	// Now revokes without waiting until a reader has proved the current value.
	Now         bool
	HelmHistory bool
	// SkipKinds need not be searched if they cannot be listed.
	SkipKinds []string
	Timeout   time.Duration
}

// revoker is one run of revoke.
type revoker struct {
	Session
	Revocation
	list     *revoked.List
	deadline time.Time
	// moved has the workloads that a dry run would have rolled.
	moved  map[types.UID]bool
	places []Place
	// keysGuessed means that several keys have changed and none was named, so some may be no secret.
	keysGuessed bool
	// forced are the keys whose readers would get the current value with no way back. Nil is all.
	forced []string
	// keptSince is when the newest of the values that stay was written.
	keptSince time.Time
	skipped   []string
}

// Revoke takes the earlier values of an object out of its namespace, and returns
// true if none is left. Once the new value is good it records what they are, and all
// that follows goes by that record. So it can be run again at any point, also
// once it has deleted the last copy of a value.
func (s Session) Revoke(ctx context.Context, request Revocation, format Format) (gone bool, _ error) {
	if format == JSON {
		s.results = &[]result{}
	}
	o := *s.Ops
	s.Ops = &o
	r := &revoker{Session: s, Revocation: request, moved: map[types.UID]bool{}, deadline: o.Clock.Now().Add(request.Timeout)}
	switch err := r.record(ctx); {
	case ops.IsMissingRight(err):
		r.places = append(r.places, unknownPlace(err))
	case err != nil:
		return false, err
	default:
		o.Revoking = r.list
		r.moveReaders(ctx)
		r.sweep(ctx)
	}
	if ctx.Err() != nil {
		return false, fmt.Errorf("it was stopped before it had finished, so run it again: %w", ctx.Err())
	}
	report := placeReport{Object: r.Object.String(), Keys: r.Keys, DryRun: s.DryRun, Gone: allGone(r.places), Places: r.places,
		KeptSince: r.keptSince, SkippedKinds: r.skipped}
	if s.results != nil {
		report.Rolls = *s.results
	}
	verdict := "is nowhere in namespace " + s.Namespace + ". Disable it in the database or service too."
	switch {
	case !report.Gone && s.DryRun:
		verdict = "would not be gone. After the real run, remove it from the places that remain."
	case !report.Gone:
		verdict = "is not gone. Remove it from the places above, and run this again. Switch it off as soon as no running pod needs it."
	case s.DryRun:
		verdict = "would then be nowhere in namespace " + s.Namespace + "."
	}
	// keyturn cannot know which value leaked, and an operator may not have written the new one yet.
	if report.Gone && !r.keptSince.IsZero() {
		verdict += " The value written at " + r.keptSince.UTC().Format(time.RFC3339) + " is still in use, so be sure that it is not the one that leaked."
	}
	what := r.Object.String()
	if len(r.Keys) > 0 {
		what += " (" + cluster.Abridge(r.Keys) + ")"
	}
	if len(r.skipped) > 0 {
		verdict += " Not searched: " + strings.Join(r.skipped, ", ") + "."
	}
	return report.Gone, s.printPlaces(format, report, fmt.Sprintf("What was revoked of %s %s", what, verdict))
}

// moveReaders rolls the object's followers, and waits for the pods that are on their way out.
func (r *revoker) moveReaders(ctx context.Context) {
	run := r.newRun(func(f *follow.Follower) bool { return f.Follows(r.Object) })
	// What could not be moved shows among the readers.
	r.finishAndWarn(ctx, run.start(ctx, []*cluster.Inventory{r.Ops.Inventory(ctx, r.Namespace)}))
	if r.DryRun {
		for _, step := range run.plans()[0].Steps {
			if step.Rolled != "" && !step.IsManual() || !step.Skip && (step.IsQueued() || r.getsItsTurn(step)) {
				for _, id := range append([]cluster.Identity{step.Identity}, step.Rollouts...) {
					r.moved[id.UID] = true
				}
			}
		}
		return
	}
	r.awaitReaders(ctx, r.Object, r.Keys, max(r.deadline.Sub(r.Ops.Clock.Now()), 0), func(readers []leak.Reader, _ []error) bool {
		return slices.ContainsFunc(readers, func(reader leak.Reader) bool { return reader.Leaving })
	})
}

// getsItsTurn reports whether a reader of another key only waits for a stage that the real run would see through.
func (r *revoker) getsItsTurn(step *ops.Step) bool {
	return step.Wait != nil && step.Wait.Reason == cluster.AwaitingStage && !step.IsOverdue && !step.IsManual() &&
		slices.Contains([]standing.Cause{standing.Changed, standing.CopyRevoked}, step.Object(r.Object).Cause)
}

func (r *revoker) finishAndWarn(ctx context.Context, run *run) {
	run.deadline = r.deadline
	if err := run.finish(ctx); err != nil && ctx.Err() == nil {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintf(r.Err, "warning: %s\n", printable.Text(strings.TrimSpace(line)))
		}
	}
}

// allow takes back the revocation of the values that an object has now.
func (s Session) allow(ctx context.Context, name marks.Name) (Session, error) {
	original, err := s.Ops.Original(ctx, s.Namespace, name)
	if err != nil {
		return s, err
	}
	list, err := s.Ops.Revoked(ctx, s.Namespace)
	keys := list.KeysIn(name, original.Data)
	if len(keys) == 0 {
		return s, err
	}
	o := *s.Ops
	if o.Revoking, err = s.Ops.AmendRevoked(ctx, s.Namespace, func(list *revoked.List) { list.Allow(name, original.Data) }); err == nil {
		s.say(original.Key, "may have its current %s again, though that was revoked", cluster.Abridge(keys))
	}
	s.Ops = &o
	return s, err
}
