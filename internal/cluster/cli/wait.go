package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster/leak"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/standing"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/printable"
)

const readerPoll = 2 * time.Second

// Place is one where an earlier value is, or was, or may be.
type Place struct {
	Object string      `json:"object"`
	Result PlaceResult `json:"result"`
	// Detail says what is there, and Advice how to remove it.
	Detail string `json:"detail"`
	Advice string `json:"advice,omitempty"`
}

// PlaceResult is what has become of a value in a Place.
type PlaceResult string

// The results. Only the first two keep a value from counting as gone.
const (
	Remains PlaceResult = "remains"
	Unknown PlaceResult = "unknown"
	// Dormant is a workload that would give the value to a pod, and runs none now.
	Dormant PlaceResult = "dormant"
	Removed PlaceResult = "deleted"
)

func allGone(places []Place) bool {
	return !slices.ContainsFunc(places, func(p Place) bool { return p.Result == Remains || p.Result == Unknown })
}

func placesOf(readers []leak.Reader, unknown []error) (places []Place) {
	for _, r := range readers {
		place := Place{Object: r.Object.String(), Result: Remains, Detail: r.Why, Advice: r.Advice}
		if r.Dormant {
			place.Result = Dormant
		}
		if !r.HoldsNone {
			places = append(places, place)
		}
	}
	for _, err := range unknown {
		if place := unknownPlace(err); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places
}

func unknownPlace(err error) Place { return Place{Object: "-", Result: Unknown, Detail: err.Error()} }

// Wait returns true once no running pod holds an earlier value of an object, and
// false if one still does, or may, after timeout, or if the rotation is halted then.
// It does not wait out a halt that will outlast that.
func (s Session) Wait(ctx context.Context, name marks.Name, timeout time.Duration, format Format) (gone bool, _ error) {
	if _, err := s.Ops.Original(ctx, s.Namespace, name); err != nil && !ops.IsMissingRight(err) {
		return false, err
	}
	deadline := s.Ops.Clock.Now().Add(timeout)
	var stop *standing.Halt
	places := s.awaitReaders(ctx, name, nil, timeout, func(readers []leak.Reader, unknown []error) bool {
		former := stop
		stop = nil
		if i := slices.IndexFunc(readers, func(r leak.Reader) bool { return r.Stop != nil }); i >= 0 {
			if stop = readers[i].Stop; !stop.MayEndBy(deadline) {
				return false
			} else if former == nil {
				fmt.Fprintf(s.Err, "halted: %s\n", printable.Text(stop.Summary(name)))
			}
		}
		return stop != nil || !allGone(placesOf(readers, unknown))
	})
	report := placeReport{Object: name.String(), Gone: allGone(places) && stop == nil, Places: places}
	verdict := fmt.Sprintf("No running pod holds an earlier value of %s.", name)
	if !allGone(places) {
		verdict = fmt.Sprintf("An earlier value of %s is still in use, or may be.", name)
	}
	if stop != nil {
		report.Halted = stop.Summary(name)
		verdict += fmt.Sprintf(" The rotation is Halted, since %s. Write a good value, or see `kubectl keyturn status -n %s`.", printable.Text(report.Halted), s.Namespace)
	} else if report.Gone && !leak.IsRead(s.Ops.Inventory(ctx, s.Namespace), name) {
		verdict += " No pod's spec names it or a copy of it, so check the name and the namespace."
	}
	return report.Gone, s.printPlaces(format, report, verdict)
}

// awaitReaders looks again and again, for at most timeout, while worthWaiting says so.
func (s Session) awaitReaders(ctx context.Context, name marks.Name, keys []string, timeout time.Duration, worthWaiting func([]leak.Reader, []error) bool) []Place {
	var memory ops.Memory
	clock, shown := s.Ops.Clock, -1
	for deadline := clock.Now().Add(timeout); ; clock.Sleep(min(readerPoll, deadline.Sub(clock.Now()))) {
		// Read after the pods, it is no older than any of them.
		inv := s.Ops.Inventory(ctx, s.Namespace)
		original, err := s.Ops.Original(ctx, s.Namespace, name)
		readers, unknown := []leak.Reader(nil), []error{err}
		if err == nil {
			readers, unknown = s.Ops.Readers(ctx, inv, original, keys, &memory)
		}
		if !worthWaiting(readers, unknown) || !clock.Now().Before(deadline) || ctx.Err() != nil || slices.ContainsFunc(unknown, ops.IsMissingRight) {
			return placesOf(readers, unknown)
		}
		if count := len(placesOf(readers, nil)) + len(unknown); count != shown && count > 0 {
			shown = count
			fmt.Fprintf(s.Err, "waiting: %d still on an earlier value of %s, or not known\n", count, name)
		}
	}
}

type placeReport struct {
	Object string   `json:"object"`
	Keys   []string `json:"keys,omitempty"`
	DryRun bool     `json:"dryRun,omitempty"`
	Gone   bool     `json:"gone"`
	Places []Place  `json:"places"`
	// Halted says who failed on the current value, and how.
	Halted string `json:"halted,omitempty"`
	// KeptSince is when the value that stays was written.
	KeptSince    time.Time `json:"keptSince,omitzero"`
	SkippedKinds []string  `json:"skippedKinds,omitempty"`
	// Rolls are the lines that say what was done to readers.
	Rolls []result `json:"rolls,omitempty"`
}

func (s Session) printPlaces(format Format, report placeReport, verdict string) error {
	if format == JSON {
		report.Places = append([]Place{}, report.Places...)
		return s.printValue(report)
	}
	var err error
	if len(report.Places) > 0 {
		rows := [][]string{{"NAMESPACE", "PLACE", "RESULT", "DETAIL", "TO DO"}}
		for _, p := range report.Places {
			result := string(p.Result)
			if p.Result == Removed {
				result += s.dryRunNote()
			}
			rows = append(rows, []string{"", p.Object, result, p.Detail, orDash(p.Advice)})
		}
		err = s.printTable(rows)
	}
	_, printErr := fmt.Fprintln(s.Out, verdict)
	return errors.Join(err, printErr)
}
