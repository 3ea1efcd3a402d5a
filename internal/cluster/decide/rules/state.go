package rules

import (
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster/observe/health"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Requests is what people ask for. It is the spec of a RotationRecord.
type Requests struct {
	Undo  map[marks.Name]string `json:"undo,omitempty" doc:"For each object, a version that has passed, to put in place of the current one until that changes." is:"version"`
	Retry []marks.Name          `json:"retry,omitempty" doc:"Objects whose halts and undos are to end. keyturn takes each out once it has done that."`
}

// State is all that the rules store. Decide changes none of its maps and slices in place.
type State struct {
	Objects map[marks.Name]Versions `json:"objects,omitempty" doc:"The versions of each pinned Secret and ConfigMap."`
	Readers map[string]Place        `json:"readers,omitempty" doc:"The pins of each workload, and its open move." key:"workload"`
	Halts   []Halt                  `json:"halts,omitempty" doc:"The values that a workload has failed on."`
}

// Held returns the objects of which a current value is halted or undone, some more than once.
func (s State) Held(requests Requests) []marks.Name {
	objects := slices.Collect(maps.Keys(requests.Undo))
	for _, h := range s.Halts {
		for _, suspect := range h.Suspects {
			if h.Gone.IsZero() && !h.IsStuck {
				objects = append(objects, suspect.Object)
			}
		}
	}
	return objects
}

// Versions is what is known of one object.
type Versions struct {
	Current  string   `json:"current,omitempty" doc:"What the original holds. If left out, the last that passed." is:"version"`
	Unproved []string `json:"unproved,omitempty" doc:"The keys on whose current value no workload has got through its soak." is:"key"`
	Passed   []string `json:"passed,omitempty" doc:"The versions on which one has, oldest first." is:"version"`
	Serve    string   `json:"serve,omitempty" doc:"What stands in for the current version while that is halted, undone or revoked." is:"version"`
}

// Place is where one reader stands.
type Place struct {
	Pins   copies.Pins  `json:"pins,omitempty" doc:"Those that its pod template was last seen with."`
	Move   Move         `json:"move,omitzero"`
	Left   []Left       `json:"left,omitempty" doc:"The pins that it has lately moved away from, oldest first."`
	Tried  []string     `json:"tried,omitempty" doc:"A checksum of each set of pins that it has tried since it went down." is:"checksum"`
	Rested time.Time    `json:"rested,omitzero" doc:"When it may try those again."`
	Undone []marks.Name `json:"undone,omitempty" doc:"The objects whose pins someone set back, as with kubectl rollout undo."`
}

// Left is pins that a reader has moved away from.
type Left struct {
	Pins copies.Pins `json:"pins" required:"true"`
	At   time.Time   `json:"at" required:"true"`
}

// Phase is how far a move has come.
type Phase string

// The phases.
const (
	// Moving lasts until the soak is over.
	Moving Phase = "Moving"
	// Watched has passed, and can still fail.
	Watched Phase = "Watched"
	// Returning is on the way back.
	Returning Phase = "Returning"
)

// Move is a change of one reader's pins. The zero value is none.
type Move struct {
	Phase      Phase        `json:"phase" required:"true"`
	From       copies.Pins  `json:"from,omitempty"`
	To         copies.Pins  `json:"to,omitempty"`
	Since      time.Time    `json:"since" required:"true" doc:"When it set out, or turned back."`
	Until      time.Time    `json:"until,omitzero" doc:"When the watch ends."`
	Was        health.State `json:"was,omitempty" doc:"How the workload stood before."`
	Served     bool         `json:"served,omitempty" doc:"Whether it had a Ready pod before."`
	IsTry      bool         `json:"try,omitempty" doc:"Whether it brings a value that is not known to be good."`
	IsDeploy   bool         `json:"deploy,omitempty" doc:"Whether it is part of a deploy, whose failure halts nothing and is not taken back."`
	IsOutdated bool         `json:"outdated,omitempty" doc:"Whether a value that it brings has been replaced since."`
	Dropped    copies.Pins  `json:"dropped,omitempty" doc:"The pins that have failed, or were given up, just before this move."`
}

// IsUnderWay reports whether the move has neither passed nor come back.
func (m Move) IsUnderWay() bool { return m.Phase == Moving || m.Phase == Returning }

// Wanted returns the pins that the reader is to have.
func (p Place) Wanted() copies.Pins {
	switch p.Move.Phase {
	case "":
		return p.Pins
	case Returning:
		return p.Move.From
	}
	return p.Move.To
}

// Forget returns the place with no way back to some versions: not by a failure of its move, and not by rule 6.
func (p Place) Forget(isGone func(object marks.Name, suffix string) bool) Place {
	lately := p.Left
	p.Left = nil
	for _, left := range lately {
		left.Pins = maps.Clone(left.Pins)
		if maps.DeleteFunc(left.Pins, isGone); len(left.Pins) > 0 {
			p.Left = append(p.Left, left)
		}
	}
	for object, suffix := range p.Move.From {
		if to := p.Move.To[object]; p.Move.Phase == Moving && to != "" && isGone(object, suffix) {
			p.Move.From = with(p.Move.From, object, to)
		}
	}
	return p
}

// Halt keeps readers from values that one has failed on.
type Halt struct {
	Suspects []Suspect     `json:"suspects" required:"true"`
	By       string        `json:"by" required:"true" doc:"The workload that failed last." is:"workload"`
	At       time.Time     `json:"at" required:"true"`
	Detail   string        `json:"detail,omitempty" is:"text"`
	Failures int           `json:"failures,omitempty"`
	Tried    []copies.Pins `json:"tried,omitempty" doc:"Each set of pins that has failed."`
	Lasted   int           `json:"lasted,omitempty" doc:"For how many seconds after the soak a failure has taken to come, at most."`
	IsOutage bool          `json:"outage,omitempty" doc:"Whether one took a workload's last Ready pod."`
	IsStuck  bool          `json:"stuck,omitempty" doc:"Whether the move said nothing of the values. They are then halted for that workload alone."`
	Unwell   time.Time     `json:"unwell,omitzero" doc:"Since when that workload is unwell while another is healthy."`
	Gone     time.Time     `json:"gone,omitzero" doc:"Since when no original and no workload has any of the values."`
}

// Suspect is the values of some keys in one version.
type Suspect struct {
	Object  marks.Name `json:"object" required:"true"`
	Version string     `json:"version" required:"true" is:"version"`
	Keys    []string   `json:"keys" required:"true" is:"key"`
}

// NoRetries is a count of failures after which the clock brings no try.
const NoRetries = 1000
