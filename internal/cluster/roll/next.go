package roll

import (
	"maps"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
)

// These keep a baseline small, however much one roll is made for.
const maxChanges, maxChangedKeys = 10, 10

// Next is a roll that a workload needs.
type Next struct {
	// LiveHash is what to set on the pod template.
	LiveHash string
	// Cause says what the roll is for.
	Cause string

	baseline baseline.Baseline
}

// ManualAdvice is what to say of a roll that replaces no pod by itself.
const ManualAdvice = "its pods are not replaced until they are deleted or its rollout is resumed"

// Made returns the assessment once Next's patch has given the workload a generation.
func (a Assessment) Made(generation int64) Assessment {
	a.Baseline = a.Next.made(generation)
	a.State, a.Wait, a.Next, a.SlotSince = Rolling, nil, nil, a.Baseline.Last().SlotSince
	a.Objects = slices.Clone(a.Objects)
	for i := range a.Objects {
		a.Objects[i].Cause, a.Objects[i].Keys = NoCause, nil
	}
	if a.IsManual() {
		a.SlotSince = time.Time{}
	}
	return a
}

func (n Next) made(generation int64) baseline.Baseline {
	roll := n.baseline.Last()
	roll.Generation = generation
	return n.baseline.WithLast(*roll)
}

func (a *assessor) nextRoll() *Next {
	now := cluster.Second(a.facts.Now)
	b := a.Baseline
	b.Objects, b.Pending = maps.Clone(b.Objects), nil
	roll := baseline.Roll{Started: now, SlotSince: a.nextSlotSince(), WasUnhealthy: a.Status.Health != kinds.Healthy}
	var causes []string
	var changed time.Time
	for _, o := range a.Objects {
		b.Objects[o.ID.String()] = o.rolled
		if o.Cause == NoCause {
			continue
		}
		causes, changed = append(causes, o.String()), cluster.Latest(changed, a.timeOf(o))
		if len(roll.Changes) < maxChanges {
			roll.Changes = append(roll.Changes, baseline.Change{Object: o.ID.String(), Keys: o.Keys[:min(len(o.Keys), maxChangedKeys)], Manager: o.Writer})
		}
	}
	if len(causes) == 0 {
		causes = append(causes, "a change was undone during an interrupted roll")
	}
	b.Rolls, b.RolledAt, b.Streak = b.Rolls+1, now, a.streak(changed)
	roll.LiveHash = b.LiveHash()
	return &Next{LiveHash: roll.LiveHash, Cause: strings.Join(causes, "; "), baseline: b.WithRoll(roll)}
}

// timeOf returns when an object came to call for a roll. If no write tells,
// that is when keyturn first saw it so.
func (a *assessor) timeOf(o ObjectState) time.Time {
	switch _, timed := a.facts.Observations[o.ID].writeOf(o.Keys); {
	case timed || o.Cause == Appeared:
		return o.Changed
	case a.Baseline.Pending != nil:
		return cluster.Latest(o.Changed, a.Baseline.Pending.Since)
	}
	return a.facts.Now
}

// nextSlotSince keeps a workload that does not get well from holding a slot for
// good: a roll on top of one that never finished gets what is left of that one's
// time, and a roll of pods that serve nothing risks nothing.
func (a *assessor) nextSlotSince() time.Time {
	last := a.Baseline.Last()
	switch {
	case a.Status.Health == kinds.Healthy:
	case last != nil && (last.Outcome == baseline.UnderWay || last.Outcome == baseline.Failed):
		return a.SlotSince
	case len(a.Pods) > 0 && !slices.ContainsFunc(a.Pods, (*cluster.Pod).Ready):
		return time.Time{}
	}
	return cluster.Second(a.facts.Now)
}
