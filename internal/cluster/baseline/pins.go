package baseline

import (
	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// LivePins is the part of a baseline that only a live-pinned workload has. Its
// maps are keyed as Objects is.
type LivePins struct {
	// Pins are those that keyturn last wrote, or has since accepted.
	Pins copies.Pins `json:"pins,omitempty"`
	// Intent is written before a patch of the pins. Without it, a crash after the
	// patch would leave pins that look like someone else's undo.
	Intent *Intent `json:"intent,omitempty"`
	// Former is where a rollback leads, for as long as the last roll can fail.
	Former *Former `json:"former,omitempty"`
	// Returns counts the tries of the former values that no blame led to, since pods last stayed Ready.
	Returns int `json:"returns,omitempty"`
	// Behind has, for each object whose pin was undone, what the original held
	// then. The pins stay until one of those changes.
	Behind map[string]Entry `json:"behind,omitempty"`
	// Undo are the pins that `kubectl keyturn undo` has asked for.
	Undo copies.Pins `json:"undo,omitempty"`
	// Refusals has each object whose copy could not be made.
	Refusals map[string]Refusal `json:"refusals,omitempty"`
}

// Intent is a roll that is about to be made.
type Intent struct {
	// Generation is the workload's before the patch.
	Generation int64 `json:"generation"`
	// After is the baseline to store once it is made, with that roll alone as its History.
	After *Baseline `json:"after"`
}

// Former is the state of a workload before a roll.
type Former struct {
	cluster.Marks
	Objects map[string]Entry `json:"objects"`
}

// Refusal is why the copy of some content could not be made.
type Refusal struct {
	Content string `json:"content"`
	Message string `json:"message"`
}

// AllPins returns each set of pins that the workload has, or may yet be given.
func (l LivePins) AllPins() []copies.Pins {
	all := []copies.Pins{l.Pins, l.Undo}
	if l.Former != nil {
		all = append(all, l.Former.Pins)
	}
	if l.Intent != nil {
		all = append(all, l.Intent.After.Pins)
	}
	return all
}

// Keeps returns the copies of AllPins, which gc must not delete.
func (l LivePins) Keeps() (list marks.NameList) {
	for _, pins := range l.AllPins() {
		for original := range pins {
			pinned, _ := pins.Copy(original)
			list.Names = append(list.Names, pinned)
		}
	}
	return list
}

// Intending returns the baseline with an Intent to become after.
func (b Baseline) Intending(after Baseline, generation int64) Baseline {
	after.History, after.Salt = after.History[len(after.History)-1:], nil
	b.Intent = &Intent{Generation: generation, After: &after}
	return b
}

// Intended is the inverse of Intending.
func (b Baseline) Intended() Baseline {
	after := *b.Intent.After
	after.Salt, after.History = b.Salt, b.WithRoll(after.History[0]).History
	return after
}

func (l LivePins) isWhole() bool {
	return l.Intent == nil || l.Intent.After != nil && len(l.Intent.After.History) == 1
}
