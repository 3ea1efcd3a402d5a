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

// waits are asked in order. Those that --force overrides are keyturn's own
// caution; the others are someone's word, or certain harm.
var waits = []struct {
	check     func(*assessor) *Wait
	forceable bool
}{
	{(*assessor).debouncing, true},
	{(*assessor).paused, false},
	{(*assessor).namespaceUnreadable, false},
	{(*assessor).invalidCertificate, true},
	{(*assessor).wouldNotStart, false},
	{(*assessor).awaitingRollout, true},
	{(*assessor).looping, true},
	{(*assessor).patchIgnored, true},
}

func (a *assessor) reasonToWait() *Wait {
	for _, w := range waits {
		if wait := w.check(a); wait != nil && (!w.forceable || !a.policy.Force) {
			return wait
		}
	}
	return nil
}

func (a *assessor) debouncing() *Wait {
	a.Memory.debounce = a.facts.Memory.debounce.Observe(a.Next.LiveHash, a.policy.Debounce, a.facts.Now)
	if until := a.Memory.debounce.Until(a.policy.Debounce); a.facts.Now.Before(until) {
		return &Wait{Reason: cluster.Debouncing, Message: "more changes may follow", Until: until}
	}
	return nil
}

func (a *assessor) paused() *Wait {
	if a.Pause == nil {
		return nil
	}
	return &Wait{Reason: a.Pause.Reason, Message: a.Pause.Message}
}

func (a *assessor) namespaceUnreadable() *Wait {
	if a.facts.Inventory.Namespace != nil {
		return nil
	}
	return &Wait{Reason: cluster.NamespaceUnreadable, Message: fmt.Sprintf("the namespace may have %s, and cannot be read: %v", marks.Paused, a.facts.Inventory.NamespaceErr)}
}

// bringsCertificate reports whether a roll would give pods another certificate or key.
func (o ObjectState) bringsCertificate() bool {
	return o.Cause != NoCause && o.Cause != Reverted && (len(o.Keys) == 0 || slices.ContainsFunc(o.Keys, func(key string) bool {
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
		case !input.Required:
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
	if a.Status.Health != kinds.Progressing || a.IsManual() || len(a.Pods) == 0 {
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
	fresh := false
	for _, o := range a.Objects {
		if o.Cause == NoCause {
			continue
		}
		seen := a.facts.Observations[o.ID]
		if _, timed := seen.writeOf(o.Keys); !timed && o.Cause != Appeared {
			return false
		}
		for _, pod := range a.Pods {
			if pod.Revision == revision && (pod.Failing() || !a.createdAfter(pod, seen)) {
				return false
			}
		}
		fresh = true
	}
	return fresh
}

func (a *assessor) patchIgnored() *Wait {
	if pending := a.Baseline.Pending; pending == nil || pending.Ignored != a.Next.LiveHash {
		return nil
	}
	return a.ignoredWait()
}

func (a Assessment) ignoredWait() *Wait {
	return &Wait{Reason: cluster.PatchIgnored, Message: fmt.Sprintf("the API server did not store %s on its pod template, so nothing restarted; "+
		"check the path in --kinds, and that neither its CRD nor an admission policy drops the annotation, then run `%s`", marks.LiveHash, a.forceCommand())}
}

// Ignored returns the assessment after a patch that changed nothing.
func (a Assessment) Ignored() Assessment {
	a.State, a.Wait = Waiting, a.ignoredWait()
	a.Baseline.Pending = &baseline.Pending{Since: a.Baseline.Pending.Since, Ignored: a.Next.LiveHash}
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
	a.State = Waiting
	a.Wait = &Wait{Reason: cluster.Queued, Until: slots.NextExpiry, Message: "the cap on rolls in flight is reached; the slots are held by " + listed(holders)}
	pending := *a.Baseline.Pending
	pending.QueuedBehind = slots.Limit
	a.Baseline.Pending, a.Recheck = &pending, cluster.Earliest(a.Recheck, slots.NextExpiry)
	return a
}
