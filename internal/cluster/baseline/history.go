package baseline

import (
	"slices"
	"time"
)

// historyLimit is how many rolls a baseline remembers.
const historyLimit = 20

// Outcome is how a roll ended.
type Outcome string

// The outcomes.
const (
	UnderWay  Outcome = ""
	Completed Outcome = "completed"
	Failed    Outcome = "failed"
	// Superseded means that another roll, or an undo, came before it ended.
	Superseded Outcome = "superseded"
	// NothingRestarted means that the template changed and the pods stayed.
	NothingRestarted Outcome = "nothing restarted"
)

// Roll is one change that keyturn made to a pod template.
type Roll struct {
	Started time.Time `json:"started"`
	Changes []Change  `json:"changes,omitempty"`
	// Generation and LiveHash are the workload's after the patch.
	Generation int64  `json:"generation"`
	LiveHash   string `json:"liveHash,omitempty"`
	// SlotSince is since when it counts against the cap, or zero if it does not.
	SlotSince time.Time `json:"slotSince,omitzero"`
	// WasUnhealthy means that the workload was not healthy before it.
	WasUnhealthy bool `json:"wasUnhealthy,omitempty"`

	Outcome Outcome   `json:"outcome,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
	// Detail says why it failed.
	Detail string `json:"detail,omitempty"`
}

// Change is an object that a roll was made for.
type Change struct {
	// Object is "secret/NAME" or "configmap/NAME".
	Object string   `json:"object"`
	Keys   []string `json:"keys,omitempty"`
	// Manager is the field manager that wrote them, if that is known.
	Manager string `json:"manager,omitempty"`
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
	if last := b.Last(); last != nil && last.Outcome == UnderWay {
		last.Outcome, last.Ended = Superseded, roll.Started
		b = b.WithLast(*last)
	}
	b.History = append(slices.Clone(b.History[max(0, len(b.History)+1-historyLimit):]), roll)
	return b
}
