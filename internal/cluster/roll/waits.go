package roll

import (
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/cluster/schedule"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Wait is why a roll that is needed is not made now.
type Wait struct {
	Reason  cluster.Reason
	Message string
	// Until is when the wait ends by itself, or zero if something must change.
	Until time.Time
}

// IsFault reports whether the wait comes of something that is wrong.
func (w Wait) IsFault() bool {
	return slices.Contains([]cluster.Reason{
		cluster.Looping, cluster.WouldNotStart, cluster.InvalidCertificate, cluster.UntrustedLeaf, cluster.PatchIgnored, cluster.NamespaceUnreadable,
	}, w.Reason)
}

// IsPlanned reports whether the wait is one that someone asked for, or that ends soon.
func (w Wait) IsPlanned() bool {
	return slices.Contains([]cluster.Reason{
		cluster.Debouncing, cluster.Paused, cluster.NamespacePaused, cluster.OutsideWindow, cluster.AwaitingStage, cluster.AwaitingRollout, cluster.Queued,
		cluster.PausePeriod, cluster.PausedByReloader,
	}, w.Reason)
}

// passer is something that a wait gives way to.
type passer int

const (
	// force is --force.
	force passer = 1 << iota
	// failing is a workload whose pods fail on their old pins, or on the way back.
	failing
	// stopped is a workload that can start no pod on its pins.
	stopped
	// revoking is a reader that `kubectl keyturn revoke` moves. It passes what stopped does, too.
	revoking
)

// waits are asked in order.
var waits = []struct {
	check      func(*assessor) *Wait
	givesWayTo passer
}{
	{(*assessor).pausedByReloader, force | stopped},
	{(*assessor).debouncing, force | stopped},
	{(*assessor).paused, stopped},
	{(*assessor).malformed, stopped},
	{(*assessor).namespaceUnreadable, stopped},
	{(*assessor).reloaderUnknown, stopped},
	{(*assessor).revokedValue, 0},
	{(*assessor).invalidCertificate, force},
	{(*assessor).wouldNotStart, 0},
	{(*assessor).halted, force | failing | revoking},
	{(*assessor).notReadyToPin, force | stopped},
	{(*assessor).tryingFormerValues, force | failing | stopped},
	{(*assessor).awaitingRollout, force | failing | stopped},
	{(*assessor).looping, force | stopped},
	{(*assessor).patchIgnored, force},
	{(*assessor).pausePeriod, force | failing | stopped},
	{(*assessor).outsideWindow, force | failing | stopped},
}

func (a *assessor) reasonToWait() *Wait {
	var is passer
	if a.policy.Force {
		is |= force
	}
	if a.hasCause(Cause.stopsPods) {
		is |= stopped
	} else if a.Next.Urgent {
		is |= failing
	}
	// A rollback never waits, and nor does taking it back.
	if a.Next.Purpose == baseline.Forward || a.Next.Urgent && a.hasReturned() {
		is |= stopped
	}
	a.passesStages = is != 0 || a.isRevoking() && !a.keepsToItsStage() || a.expiresBefore(a.facts.Now)
	if a.isRevoking() {
		a.onlyStageOf = a.policy.Revoking
		is |= revoking | stopped
	}
	for _, w := range waits {
		if wait := w.check(a); wait != nil && w.givesWayTo&is == 0 {
			return wait
		}
	}
	return nil
}

// isRevoking reports whether `kubectl keyturn revoke` moves the workload now.
func (a *assessor) isRevoking() bool {
	o := a.Object(a.policy.Revoking)
	_, halted := a.facts.Halts[o.ID]
	return o.Cause.bringsValue() && (!halted || !a.onlyTakesOtherKeys())
}

// onlyTakesOtherKeys reports whether the pods read a copy, and no revoked key of it, and a key that they read has changed.
// Nothing says that the new value of that key works, so the workload keeps to a halt.
func (a *assessor) onlyTakesOtherKeys() bool {
	o := a.Object(a.policy.Revoking)
	return o.Cause == Changed && o.Pin != "" && len(o.UnboundPods) == 0
}

// keepsToItsStage reports whether the pods can wait for their turn under revoke, since they hold no revoked value.
func (a *assessor) keepsToItsStage() bool {
	return a.onlyTakesOtherKeys() && !a.observedCopy(a.Template.Pins, a.policy.Revoking).HasRevokedInside
}

// expiryMargin is how close to a wait's end the pods' certificate may expire.
const expiryMargin = 24 * time.Hour

// expiresBefore reports whether the roll renews a certificate that would not
// safely outlast a wait until then.
func (a *assessor) expiresBefore(end time.Time) bool {
	urgent := false
	for _, o := range a.Objects {
		urgent = a.renewsBefore(o, end) || urgent
	}
	return urgent
}

// renewsBefore is expiresBefore for one object.
func (a *assessor) renewsBefore(o ObjectState, end time.Time) bool {
	if !o.callsForRoll() || o.Expires.IsZero() || !a.facts.Observations[o.ID].Expires.After(o.Expires) {
		return false
	}
	a.recheckAt(o.Expires.Add(-expiryMargin))
	return o.Expires.Before(cluster.Latest(end, a.facts.Now).Add(expiryMargin))
}

// unlessExpiring returns nil if a halt must give way to a certificate. Going
// back would then only lead here again, so the roll has no way back.
func (a *assessor) unlessExpiring(wait Wait) *Wait {
	if !a.expiresBefore(wait.Until) {
		return &wait
	}
	a.passesStages, a.Next.after.Former = true, nil
	return nil
}

func (a *assessor) outsideWindow() *Wait {
	if a.Window == nil {
		return nil
	}
	next := a.Window.Next(a.facts.Now)
	if !next.After(a.facts.Now) {
		return nil
	}
	wait := Wait{Reason: cluster.OutsideWindow, Until: next, Message: fmt.Sprintf("its %s next opens at %s", marks.Window, next.Format(time.RFC3339))}
	if a.expiresBefore(next) {
		return nil
	}
	return &wait
}

func (a *assessor) revokedValue() *Wait {
	for _, o := range slices.Concat(a.Inputs, a.Mounted) {
		// New pods get the current value of all but what stays pinned.
		if a.facts.Observations[o.ID].Revoked && a.Next.Pins[o.ID] == "" {
			return &Wait{Reason: cluster.RevokedValue, Message: fmt.Sprintf("%s has a value that was revoked", o.ID)}
		}
	}
	return nil
}

func (a *assessor) malformed() *Wait {
	if a.Malformed == "" {
		return nil
	}
	return &Wait{Reason: cluster.BadAnnotation, Message: a.Malformed}
}

func (a *assessor) debouncing() *Wait {
	a.Memory.debounce = a.facts.Memory.debounce.Observe(a.Next.content, a.policy.Debounce, a.facts.Now)
	if until := a.Memory.debounce.Until(a.policy.Debounce); a.facts.Now.Before(until) {
		return debounceWait(until)
	}
	return nil
}

func debounceWait(until time.Time) *Wait {
	return &Wait{Reason: cluster.Debouncing, Message: "more changes may follow", Until: until}
}

func (a *assessor) paused() *Wait {
	if a.Pause == nil || a.policy.IgnorePause {
		return nil
	}
	return &Wait{Reason: a.Pause.Reason, Message: a.Pause.Message}
}

func (a *assessor) namespaceUnreadable() *Wait {
	inv := a.facts.Inventory
	switch {
	case inv.Namespace == nil:
		return &Wait{Reason: cluster.NamespaceUnreadable, Message: fmt.Sprintf("the namespace may have %s, and cannot be read: %v", marks.Paused, inv.NamespaceErr)}
	case a.isPartlyHidden():
		return &Wait{Reason: cluster.NamespaceUnreadable, Message: fmt.Sprintf("a Rollout that refers to it may have %s, and Rollouts cannot be listed", marks.Paused)}
	}
	return nil
}

// bringsCertificate reports whether a roll would give pods another certificate or key.
func (o ObjectState) bringsCertificate() bool {
	return o.callsForRoll() && o.Cause.bringsValue() && o.Cause != Reverted && (len(o.Keys) == 0 || slices.ContainsFunc(o.Keys, func(key string) bool {
		return key == refs.TLSCert || key == refs.TLSKey || key == baseline.AllKeys
	}))
}

// invalidCertificate stops the whole roll, whatever else has changed, since new
// pods would get the bad certificate too. One that the pods run on already
// stops nothing.
func (a *assessor) invalidCertificate() *Wait {
	for _, o := range a.Objects {
		if fault, until := a.facts.Observations[o.ID].certificateFault(a.facts.Now); fault != "" && o.bringsCertificate() {
			return &Wait{Reason: cluster.InvalidCertificate, Until: until, Message: fmt.Sprintf(
				"%s: %s; the roll waits until that is mended, or for `%s`", o.ID, fault, a.forceCommand())}
		}
	}
	return nil
}

// wouldNotStart keeps running pods from being swapped for ones that cannot start.
func (a *assessor) wouldNotStart() *Wait {
	wait := func(lacking string) *Wait {
		return &Wait{Reason: cluster.WouldNotStart, Message: "new pods could not start without " + lacking + "; the roll waits until it is back"}
	}
	for _, input := range a.Mounted {
		switch seen, followed := a.facts.Observations[input.ID]; {
		case !input.Required || a.Next.Pins[input.ID] != "":
		case seen.Absent || !followed && a.facts.Inventory.Lacks(input.ID):
			return wait(input.ID.String())
		case seen.lacks != "":
			return wait(fmt.Sprintf("the key %s of %s", seen.lacks, input.ID))
		}
	}
	return nil
}

// awaitingRollout lets a rollout finish that began after the change, such as a
// deploy or another restarter's. It leaves no pod that needs this roll.
func (a *assessor) awaitingRollout() *Wait {
	if a.Status.Health != kinds.Progressing || a.IsManual() || len(a.Pods) == 0 || a.Next.Purpose != baseline.Rotation {
		return nil
	}
	newest := slices.MaxFunc(a.Pods, func(p, q *cluster.Pod) int { return p.Created.Compare(q.Created) })
	until := a.lastProgress(newest.Created).Add(a.policy.Timeout)
	if !a.facts.Now.Before(until) {
		return nil
	}
	// In a tie, the newest pod may be either's.
	for _, candidate := range a.Pods {
		if candidate.Created.Equal(newest.Created) && a.isFreshRevision(candidate.Revision) {
			return &Wait{Reason: cluster.AwaitingRollout, Until: until, Message: "a rollout that began after the change is replacing the pods"}
		}
	}
	return nil
}

// isFreshRevision reports whether every pod of a revision is younger than all
// that changed, and none of them is in trouble.
func (a *assessor) isFreshRevision(revision string) bool {
	pods := slices.DeleteFunc(slices.Clone(a.Pods), func(pod *cluster.Pod) bool { return pod.Revision != revision })
	fresh := false
	for _, o := range a.Objects {
		if o.Cause.bringsValue() {
			if fresh = o.since != nil && a.createdAfter(pods, o.ID, *o.since); !fresh {
				break
			}
		}
	}
	return fresh && !slices.ContainsFunc(pods, (*cluster.Pod).Failing)
}

func (a *assessor) patchIgnored() *Wait {
	if pending := a.Baseline.Pending; pending == nil || pending.Ignored != a.Next.content {
		return nil
	}
	return a.ignoredWait()
}

func (a Assessment) ignoredWait() *Wait {
	return &Wait{Reason: cluster.PatchIgnored, Message: fmt.Sprintf("the API server did not store keyturn's annotation on its pod template, so nothing restarted; "+
		"check the path in --kinds, and that neither its CRD nor an admission policy drops the annotation, then run `%s`", a.forceCommand())}
}

// Ignored returns the assessment after a patch that changed nothing.
func (a Assessment) Ignored() Assessment {
	a.State, a.Wait = Waiting, a.ignoredWait()
	a.Baseline.Pending = &baseline.Pending{Since: a.Baseline.Pending.Since, GathersSince: a.Baseline.Pending.GathersSince, Ignored: a.Next.content, Originals: a.Baseline.Pending.Originals}
	a.Baseline.Intent, a.Memory.forced = nil, true
	return a
}

// Queued returns the assessment of a roll that is Due and has no slot. Only the
// holders for which mayName is true are named.
func (a Assessment) Queued(slots schedule.Slots, mayName func(cluster.Key) bool) Assessment {
	var holders []string
	for _, key := range slots.Holders {
		switch {
		case key.Namespace == a.Namespace:
			holders = append(holders, key.String())
		case mayName(key):
			holders = append(holders, key.Namespace+"/"+key.String())
		}
	}
	if len(holders) < max(len(slots.Holders), slots.Limit) {
		holders = append(holders, "workloads in other namespaces")
	}
	a = a.waiting(Wait{Reason: cluster.Queued, Until: slots.NextExpiry, Message: "as many rolls are under way as --max-in-flight allows; the slots are held by " + listed(holders)})
	a.Baseline.Pending.QueuedBehind = slots.Limit
	return a
}
