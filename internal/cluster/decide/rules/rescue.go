package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"keyturn.dev/keyturn/internal/cluster/observe/health"
	"keyturn.dev/keyturn/internal/shared/copies"
)

// rescue is rule 6. A reader that is down tries, once each, the newer versions, those that it has lately
// left, and what stands in for a halted one. It rests, and begins again. It skips what is undone, and what another has failed on.
func (d *decider) rescue(r *reader, sound copies.Pins, halted []copies.Pins) {
	candidates := d.candidates(r, sound, halted)
	if len(r.Tried) > 0 && d.isPast(r.Rested) && !slices.ContainsFunc(candidates, func(to copies.Pins) bool { return !r.hasTried(to) }) {
		r.Tried = nil
	}
	for _, to := range candidates {
		if r.hasTried(to) {
			continue
		}
		if d.begin(r, to, Rescue) {
			r.Tried, r.Rested = plus(r.Tried, checksum(to)), d.facts.Now.Add(d.facts.Timing.Rest)
		}
		return
	}
}

// blameWhatItLeft halts the values that a reader was down on, if it has got well by going back
// from them for the second time. The first may be chance, as when an outage ends.
func (d *decider) blameWhatItLeft(r *reader) {
	m := r.Move
	left := without(d.news(r, m.To, m.From), func(v value) bool {
		return !d.isCurrent(v) && !slices.Contains(d.newer(v.object, m.To[v.object]), m.From[v.object])
	})
	if m.Was == health.Down && slices.ContainsFunc(r.Left, func(l Left) bool { return d.news(r, m.To, m.To.With(l.Pins)).overlaps(left) }) {
		h := d.halt(r, Move{Phase: Watched, To: m.From, Served: true}, left, false, "it went down twice, and got well each time that it went back")
		h.Lasted = max(h.Lasted, int(m.Since.Sub(r.Left[len(r.Left)-1].At).Seconds())+1)
	}
}

func (r *reader) hasTried(pins copies.Pins) bool { return slices.Contains(r.Tried, checksum(pins)) }

// checksum stands for pins in the record. A reader makes a try for each pin, so whole sets would grow with the square of their size.
func checksum(pins copies.Pins) string {
	sum := sha256.Sum256([]byte(pins.String()))
	return hex.EncodeToString(sum[:8])
}

// goals returns what a reader that is down may take beside what rule 3 gives it, each for some of its objects.
func (d *decider) goals(r *reader, base copies.Pins) []copies.Pins {
	goals := []copies.Pins{nil}
	for _, read := range r.Reads {
		newer := d.newer(read.Object, base[read.Object])
		goals[0] = with(goals[0], read.Object, d.standIn(r, read, base[read.Object], newer))
		if read.Aim == ToCurrent {
			newer = append(newer, d.facts.Objects[read.Object].Current)
		}
		for _, suffix := range newer {
			goals = append(goals, copies.Pins{read.Object: suffix})
		}
	}
	if r.OnFailure != GoBack {
		return goals
	}
	var back copies.Pins
	for _, left := range slices.Backward(r.Left) {
		if back = back.With(left.Pins); left.At.Add(d.facts.Timing.Recent).After(d.facts.Now) {
			goals = append(goals, back, left.Pins)
		}
	}
	// One that was created on a value, which another has failed on since, has left nothing.
	for _, read := range r.Reads {
		if served := d.serve(read.Object); d.isHalted(d.newsOf(read, served, base[read.Object])) {
			goals = append(goals, copies.Pins{read.Object: served})
		}
	}
	return goals
}

// candidates has each goal together and then each of its objects alone: beside the reader's own pins, and beside
// the current ones. It puts those last that the reader has failed on itself.
func (d *decider) candidates(r *reader, sound copies.Pins, halted []copies.Pins) []copies.Pins {
	base := d.base(r)
	all, goals := []copies.Pins{sound}, d.goals(r, base)
	for _, read := range r.Reads {
		all = append(all, with(base, read.Object, sound[read.Object]))
	}
	for _, beside := range slices.Concat([]copies.Pins{base, sound}, halted) {
		for _, goal := range goals {
			together, alone := beside, []copies.Pins{}
			for _, read := range r.Reads {
				o, pin := read.Object, base[read.Object]
				if goal[o] != "" && pin != "" && !d.stays(r, read) && d.Requests.Undo[o] == "" && d.mayGive(read, pin, goal[o]) {
					together, alone = with(together, o, goal[o]), append(alone, with(beside, o, goal[o]))
				}
			}
			all = append(append(all, together), alone...)
		}
	}
	var own []copies.Pins
	all = slices.DeleteFunc(append(all, halted...), func(to copies.Pins) bool {
		news := d.news(r, base, to)
		halts := d.haltsFor(r, news)
		isOthers := slices.ContainsFunc(halts, func(h *halt) bool { return h.By != r.Name && d.byName[h.By] != nil })
		if len(halts) > 0 && !isOthers {
			own = append(own, to)
		}
		return len(news) == 0 || len(halts) > 0
	})
	return append(all, own...)
}
