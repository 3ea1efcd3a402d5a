package pinned

import (
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/decide/mishap"
	"keyturn.dev/keyturn/internal/cluster/decide/rules"
	"keyturn.dev/keyturn/internal/cluster/decide/schedule"
	"keyturn.dev/keyturn/internal/cluster/decide/standing"
	"keyturn.dev/keyturn/internal/cluster/observe/health"
	"keyturn.dev/keyturn/internal/cluster/store/history"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// bar keeps the current values of some keys from readers, before any has failed on them.
type bar struct {
	keys []string
	wait *schedule.Wait
	// halt is nil while the values may yet turn out well.
	halt *standing.Halt
	// sparesServers lets readers with a negative order past, and sparesDown those that are down.
	sparesServers, sparesDown bool
}

func (b bar) holds(reading copies.Reading, order int, isDown bool) bool {
	return slices.ContainsFunc(b.keys, reading.Reads) && (!b.sparesServers || order >= 0) && (!b.sparesDown || !isDown)
}

// barred returns the keys whose current values a reader may not be given, and its wait for them.
func (r *Reader) barred(o pin) (keys []string, wait *schedule.Wait) {
	for _, b := range r.plan.bars[o.ID] {
		if b.holds(o.input.Reading, r.Rank(), r.facts.State == health.Down) {
			if keys = append(keys, b.keys...); wait == nil || b.halt != nil {
				wait = b.wait
			}
		}
	}
	return keys, wait
}

// rejected returns the keys of an object that are halted before any reader has had them.
func (p *Plan) rejected(name marks.Name) (keys []string) {
	for _, b := range p.bars[name] {
		if b.halt != nil {
			keys = append(keys, b.keys...)
		}
	}
	return keys
}

// findMishaps halts the changes that are almost never meant, where no check can say better. A retry accepts them.
func (p *Plan) findMishaps() {
	for _, r := range p.readers {
		for _, o := range r.pins {
			if o.Cause == standing.Changed {
				p.findMishap(r, o)
			}
		}
	}
}

func (p *Plan) findMishap(r *Reader, o pin) {
	e, current := p.Catalog.entries[o.ID], p.objects[o.ID].Current
	stored, accepted := p.Stored.State.Objects[o.ID], p.Stored.State.Accepted[o.ID]
	if slices.Contains(p.Stored.Spec.Retry, o.ID) {
		accepted = current
	}
	for _, key := range o.Keys {
		what := mishap.Find(e.versions[o.Pin].traits, e.original.traits, key, r.Template.ReadsAsVariable(o.ID, key))
		switch {
		case what == "" || slices.Contains(p.rejected(o.ID), key):
		case stored.Current == current && !slices.Contains(stored.Unproved, key):
		case p.hasCheck(o.ID, key):
			p.leftToChecks[o.ID] = fmt.Sprintf("its key %s %s", key, what)
		case e.versions[accepted] != nil && e.versions[accepted].Values[key] == e.original.Values[key]:
			p.accepted[o.ID] = current
		default:
			detail := fmt.Sprintf("its key %s %s", key, what)
			p.bars[o.ID] = append(p.bars[o.ID], bar{
				keys: []string{key}, wait: &schedule.Wait{Reason: cluster.Halted, Message: fmt.Sprintf("%s is halted, since %s", o.ID, detail)},
				halt: &standing.Halt{
					Where: e.original.Identity, Kind: standing.ByMishap, At: o.Changed, Detail: detail, IsNew: !p.wasStalled(),
					Changes: []history.Change{{Object: o.ID, Keys: []string{key}, Version: current, Manager: o.Writer}},
				},
			})
		}
	}
}

func (p *Plan) wasStalled() bool {
	for _, c := range p.Stored.Status.Conditions {
		if c.Type == stalled {
			return true
		}
	}
	return false
}

// barHalts returns one for each object that is halted before a reader has failed on it.
func (p *Plan) barHalts(others []standing.Halt) (halts []standing.Halt) {
	for name, bars := range p.bars {
		i := slices.IndexFunc(bars, func(b bar) bool { return b.halt != nil })
		if i < 0 || slices.ContainsFunc(others, func(h standing.Halt) bool { return h.Covers(name) }) {
			continue
		}
		halt, object := *bars[i].halt, p.objects[name]
		for _, r := range p.readers {
			if suffix := r.place.Wanted()[name]; suffix != "" && slices.ContainsFunc(r.pins, func(o pin) bool {
				changed := rules.ChangedKeys(o.input.Reading, object.Versions[suffix], object.Versions[object.Current])
				return o.ID == name && slices.ContainsFunc(bars[i].keys, func(key string) bool { return o.input.Reads(key) && !slices.Contains(changed, key) })
			}) {
				halt.Readers = append(halt.Readers, r.facts.Name)
			}
		}
		if halt.IsPinned = true; p.next.Spec.Undo[name] != "" {
			halt.RetryAt = time.Time{}
		}
		halts = append(halts, halt)
	}
	slices.SortFunc(halts, func(a, b standing.Halt) int { return a.Changes[0].Object.Compare(b.Changes[0].Object) })
	return halts
}
