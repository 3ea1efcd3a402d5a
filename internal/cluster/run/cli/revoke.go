package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/act/api"
	"keyturn.dev/keyturn/internal/cluster/act/rotate"
	"keyturn.dev/keyturn/internal/cluster/decide/standing"
	"keyturn.dev/keyturn/internal/cluster/explain/inspect"
	"keyturn.dev/keyturn/internal/cluster/explain/leak"
	"keyturn.dev/keyturn/internal/cluster/observe/follow"
	"keyturn.dev/keyturn/internal/cluster/observe/valuefile"
	"keyturn.dev/keyturn/internal/cluster/store/revoked"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/printable"
)

// Revocation is the command line of revoke.
type Revocation struct {
	Object marks.Name
	// Home is the namespace of the object that leaked, in a Session for all. With "" all of its name must be alike.
	Home string
	// Keys are those whose earlier values to revoke. Nil is the one that has changed.
	Keys []string
	// Value is an earlier value of the one key, for when no copy of it is left.
	Value *valuefile.Value
	// KeepCurrent vouches that the current value is the new one, though it does not look new.
	KeepCurrent bool
	// Now revokes without waiting until a reader has proved the current value.
	Now         bool
	HelmHistory bool
	// SkipKinds need not be searched if they cannot be listed.
	SkipKinds []string
	Timeout   time.Duration
}

// revoking is one run of revoke.
type revoking struct {
	Session
	*Revocation
	deadline time.Time
	// revokers has one for each namespace whose object has the new value. The first is for the one that leaked.
	revokers []*revoker
	places   []Place
	// keptSince is when the newest of the values that stay was written.
	keptSince time.Time
	skipped   []string
}

// revoker is one namespace's part in that. Where the value is only searched for, it has no history and no lists.
type revoker struct {
	Session
	*Revocation
	all     *revoking
	history leak.History
	copies  []*cluster.Object
	// before is what was revoked when the run began, and list what is now.
	before, list *revoked.List
	// forced are the keys whose readers would get the current value with no way back. Nil is all.
	forced []string
	// moved has the workloads that a dry run would have rolled.
	moved    map[types.UID]bool
	findings []finding
	// revisions has the latest of each Helm release.
	revisions map[string]int
}

func (all *revoking) in(namespace string) *revoker {
	s, o := all.Session, *all.Rotator
	s.Rotator, s.Namespace, s.isOneOfMany = &o, namespace, all.Namespace == ""
	return &revoker{Session: s, Revocation: all.Revocation, all: all, moved: map[types.UID]bool{}, revisions: map[string]int{}}
}

// Revoke takes the earlier values of an object out of its namespace, or out of all, and
// returns true if none is left. Once the new value is good it records what they are, and all
// that follows goes by that record. So it can be run again at any point, also
// once it has deleted the last copy of a value.
func (s Session) Revoke(ctx context.Context, request Revocation, format Format) (gone bool, _ error) {
	if format == JSON {
		s.results = &[]result{}
	}
	all := &revoking{Session: s, Revocation: &request, deadline: s.Rotator.Clock.Now().Add(request.Timeout)}
	switch err := all.record(ctx); {
	case api.IsMissingRight(err):
		all.places = append(all.places, unknownPlace(err))
	case err != nil:
		return false, err
	default:
		all.moveReaders(ctx)
		all.sweep(ctx)
	}
	if ctx.Err() != nil {
		return false, fmt.Errorf("it was stopped before it had finished, so run it again: %w", ctx.Err())
	}
	report := placeReport{Object: request.Object.String(), Keys: request.Keys, DryRun: s.DryRun, Gone: allGone(all.places), Places: all.places,
		KeptSince: all.keptSince, SkippedKinds: all.skipped}
	if s.results != nil {
		report.Rolls = *s.results
	}
	return report.Gone, s.printPlaces(format, report, all.verdict(report.Gone))
}

func (all *revoking) verdict(isGone bool) string {
	what, nowhere := all.Object.String(), "nowhere in namespace "+all.Namespace
	if len(all.Keys) > 0 {
		what += " (" + cluster.Abridge(all.Keys) + ")"
	}
	if all.Namespace == "" {
		nowhere = "gone from every namespace"
	}
	verdict := "is " + nowhere + ". If the database or service still takes it, switch it off once `kubectl keyturn wait` exits 0, or now if the leak is worse than an outage."
	switch {
	case !isGone && all.DryRun:
		verdict = "would not be gone. After the real run, remove it from the places that remain."
	case !isGone:
		verdict = "is not gone. Remove it from the places above, and run this again. Switch it off as soon as no running pod needs it."
	case all.DryRun:
		verdict = "would then be " + nowhere + "."
	}
	// Unless it is told, keyturn cannot know which value leaked, and an operator may not have written the new one yet.
	if isGone && all.Value == nil && !all.keptSince.IsZero() {
		verdict += " The value written at " + all.keptSince.UTC().Format(time.RFC3339) + " is still in use, so be sure that it is not the one that leaked."
	}
	if len(all.skipped) > 0 {
		verdict += " Not searched: " + strings.Join(all.skipped, ", ") + "."
	}
	return fmt.Sprintf("What was revoked of %s %s", what, verdict)
}

// moveReaders rolls the object's followers, and waits for the pods that are on their way out.
func (all *revoking) moveReaders(ctx context.Context) {
	runs := make([]*run, len(all.revokers))
	for i, r := range all.revokers {
		r.Rotator.Revoking = r.list
		runs[i] = r.newRun(func(f *follow.Follower) bool { return f.Follows(r.Object) }).start(ctx, []*cluster.Inventory{r.Rotator.Inventory(ctx, r.Namespace)})
		// No namespace waits for another's pods. What could not be moved shows among the readers.
		runs[i].advance(ctx)
	}
	for i, r := range all.revokers {
		if r.finishAndWarn(ctx, runs[i]); r.DryRun {
			r.noteMoved(runs[i].plans()[0])
			continue
		}
		r.awaitReaders(ctx, r.Object, r.Keys, max(all.deadline.Sub(r.Rotator.Clock.Now()), 0), func(readers []leak.Reader, _ []error) bool {
			return slices.ContainsFunc(readers, func(reader leak.Reader) bool { return reader.Leaving })
		})
	}
}

func (r *revoker) noteMoved(plan *rotate.Plan) {
	for _, w := range plan.Inventory.Workloads {
		if w.Test != "" && !w.Finished && !r.Now { // A check ends before the first reader moves.
			r.moved[w.UID] = true
		}
	}
	for _, step := range plan.Steps {
		if step.Rolled != "" && !step.IsManual() || !step.Skip && (step.IsQueued() || r.getsItsTurn(step)) {
			for _, id := range append([]cluster.Identity{step.Identity}, step.Rollouts...) {
				r.moved[id.UID] = true
			}
		}
	}
}

// getsItsTurn reports whether a reader of another key only waits for a stage that the real run would see through.
func (r *revoker) getsItsTurn(step *rotate.Step) bool {
	return step.Wait != nil && step.Wait.Reason == cluster.AwaitingStage && !step.IsOverdue && !step.IsManual() &&
		slices.Contains([]standing.Cause{standing.Changed, standing.CopyRevoked}, step.Object(r.Object).Cause)
}

func (r *revoker) finishAndWarn(ctx context.Context, run *run) {
	run.deadline = r.all.deadline
	if err := run.finish(ctx); err != nil && ctx.Err() == nil {
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintf(r.Err, "warning: %s\n", printable.Text(strings.TrimSpace(line)))
		}
	}
}

// allow takes back the revocation of the values that an object has now.
func (s Session) allow(ctx context.Context, name marks.Name) (Session, error) {
	original, err := inspect.Original(ctx, s.Rotator.Reader, s.Namespace, name)
	if err != nil {
		return s, err
	}
	list, err := s.Rotator.Revoked(ctx, s.Namespace)
	keys := list.KeysIn(name, original.Data)
	if len(keys) == 0 {
		return s, err
	}
	o := *s.Rotator
	if o.Revoking, err = s.Rotator.AmendRevoked(ctx, s.Namespace, func(list *revoked.List) { list.Allow(name, original.Data) }); err == nil {
		s.say(original.Key, "may have its current %s again, though that was revoked", cluster.Abridge(keys))
	}
	s.Rotator = &o
	return s, err
}
