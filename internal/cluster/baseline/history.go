package baseline

import (
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// historyLimit is how many rolls a baseline remembers.
const historyLimit = 20

// changesLimit is how many changes it remembers of each but the last.
const changesLimit = 10

// Purpose is what a roll was made for.
type Purpose string

// The purposes.
const (
	// Rotation brings pods a new value.
	Rotation Purpose = "rotation"
	// Adoption pins them to the value that they have, and Unpinning ends that.
	Adoption  Purpose = "adoption"
	Unpinning Purpose = "unpinning"
	// Repair replaces pods that admission passed over.
	Repair Purpose = "repair"
	// Rollback leaves a value that they failed on, and Forward returns to it
	// because they fail on the former one too.
	Rollback Purpose = "rollback"
	Forward  Purpose = "forward"
	// Undo is what `kubectl keyturn undo` asked for.
	Undo Purpose = "undo"
)

// Outcome is how a roll ended.
type Outcome string

// The outcomes.
const (
	UnderWay  Outcome = ""
	Completed Outcome = "completed"
	Failed    Outcome = "failed"
	// RolledBack means Failed, and then left.
	RolledBack Outcome = "rolled back"
	// Superseded means that another roll, or an undo, came before it ended.
	Superseded Outcome = "superseded"
	// NothingRestarted means that the template changed and the pods stayed.
	NothingRestarted Outcome = "nothing restarted"
)

// Roll is one change that keyturn made to a pod template.
type Roll struct {
	Purpose Purpose   `json:"purpose"`
	Started time.Time `json:"started"`
	Changes []Change  `json:"changes,omitempty"`
	// Due is since when it had waited, if it had.
	Due time.Time `json:"due,omitzero"`
	// Marks are those that it gave the template, and FormerPins those that it found.
	cluster.Marks
	FormerPins copies.Pins `json:"formerPins,omitempty"`
	// Guarded means that its pods are live-pinned, so it could be rolled back.
	Guarded bool `json:"guarded,omitempty"`
	// Urgent means that it brought new values to pods that failed, or could not start.
	Urgent bool `json:"urgent,omitempty"`
	// SlotSince is since when it counts against the cap, or zero if it does not.
	SlotSince time.Time `json:"slotSince,omitzero"`
	// WasUnhealthy means that the workload was not healthy before it, and
	// WasFailing that its pods crashed, or that none was Ready.
	WasUnhealthy bool `json:"wasUnhealthy,omitempty"`
	WasFailing   bool `json:"wasFailing,omitempty"`
	// Untried means that it ended before any pod had run on it. It is under way again once one does.
	Untried bool `json:"untried,omitempty"`
	// Served means that it did not complete, but its pods have shown that its values work.
	Served bool `json:"served,omitempty"`

	Outcome Outcome   `json:"outcome,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
	// Revision is the workload's at the end, or 0.
	Revision int64 `json:"revision,omitempty"`
	// Detail says why it failed, and Blamed that the value is taken to be the cause.
	Detail string `json:"detail,omitempty"`
	Blamed bool   `json:"blamed,omitempty"`
}

// Made reports whether a pod, or a template, with these marks comes of the roll.
// A roll of pins is known by those alone: admission keeps them where an upgrade
// drops the live-hash.
func (r Roll) Made(m cluster.Marks) bool {
	return m.Pins.Equal(r.Pins) && (m.LiveHash == r.LiveHash || !r.Pins.Equal(r.FormerPins))
}

// Change returns the roll's change of an object, or nil.
func (r Roll) Change(name marks.Name) *Change { return ChangeOf(r.Changes, name) }

// Worked reports whether pods have run well on what the roll gave them.
func (r Roll) Worked() bool { return r.Outcome == Completed && !r.Untried || r.Served }

// ChangeOf returns the one of some changes that is of an object, or nil.
func ChangeOf(changes []Change, name marks.Name) *Change {
	if i := slices.IndexFunc(changes, func(c Change) bool { return c.Object == name.String() }); i >= 0 {
		return &changes[i]
	}
	return nil
}

// Change is an object that a roll was made for.
type Change struct {
	// Object is "secret/NAME" or "configmap/NAME".
	Object string   `json:"object"`
	Keys   []string `json:"keys,omitempty"`
	// Manager is the field manager that wrote them, if that is known.
	Manager string `json:"manager,omitempty"`
	// Content is a salted digest of all that the object then held.
	Content string `json:"content,omitempty"`
}

// Rejection is a set of values that moved together, and that the workload failed on.
type Rejection struct {
	Changes []Change `json:"changes"`
	// Along went along with a try of Changes, which were in doubt already. They are
	// halted for the other readers until this one has tried them alone.
	Along []Change `json:"along,omitempty"`
	// Others is a digest of what else it followed then.
	Others string `json:"others,omitempty"`
	// At is the time of the last failure, and Retries counts those before it.
	At      time.Time `json:"at"`
	Retries int       `json:"retries,omitempty"`
	// Outage means that a failure took its last Ready pod.
	Outage bool   `json:"outage,omitempty"`
	Detail string `json:"detail"`
	// Secondhand means that the workload was failing before, and the values are blamed only
	// because another reader has failed on them. It halts nobody, and ends with that reader's.
	Secondhand bool `json:"secondhand,omitempty"`
	// DownSince is since when its pods fail on the former values too, with none Ready for long.
	DownSince time.Time `json:"downSince,omitzero"`
	// Revision is the workload's last that a deploy made, and that worked on the former values.
	Revision int64 `json:"revision,omitempty"`
}

// Covers reports whether an object is among the rejected ones.
func (r *Rejection) Covers(name marks.Name) bool {
	return r != nil && ChangeOf(r.Changes, name) != nil
}

// TookAlong reports whether an object is in Along.
func (r *Rejection) TookAlong(name marks.Name) bool {
	return r != nil && ChangeOf(r.Along, name) != nil
}

// Last returns the latest roll, or nil. It is a copy.
func (b Baseline) Last() *Roll {
	if len(b.History) == 0 {
		return nil
	}
	return new(b.History[len(b.History)-1])
}

// WithLast returns the baseline with its latest roll replaced.
func (b Baseline) WithLast(roll Roll) Baseline {
	b.History = append(slices.Clone(b.History[:len(b.History)-1]), roll)
	return b
}

// WithRoll returns the baseline with one more roll.
func (b Baseline) WithRoll(roll Roll) Baseline {
	if last := b.Last(); last != nil {
		switch {
		case last.Outcome == UnderWay:
			last.Outcome, last.Ended = Superseded, roll.Started
		case last.Outcome == Failed && roll.Purpose == Rollback:
			last.Outcome = RolledBack
		}
		last.Changes = last.Changes[:min(len(last.Changes), changesLimit)]
		b = b.WithLast(*last)
	}
	b.History = append(slices.Clone(b.History[max(0, len(b.History)+1-historyLimit):]), roll)
	return b
}
