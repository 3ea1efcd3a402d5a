package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/act/api"
	"keyturn.dev/keyturn/internal/cluster/act/rotate"
	"keyturn.dev/keyturn/internal/cluster/explain/inspect"
	"keyturn.dev/keyturn/internal/cluster/explain/retire"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/printable"
)

// Retirement is the command line of wait.
type Retirement struct {
	Object marks.Name
	// Home is the object's namespace, if the Session is for all. With "" each object of that name must have the new value.
	Home string
	retire.Claim
	// ReadersOnly leaves out the search for the old value under other names.
	ReadersOnly bool
	// Skip are objects that the user knows never to have had it.
	Skip    []Skip
	Timeout time.Duration
}

// restPerLook keeps a wait from taking more than a fifth of its time from the API server.
const restPerLook = 4

// waiter is one run of wait.
type waiter struct {
	Session
	Retirement
	subjects map[string]*subject
	memories map[string]*rotate.Memory
	// searchedFor is how many earlier values the last search knew of, or -1.
	searchedFor int
	noted       map[string]bool
	// checks has the problems of checks at the last look.
	checks []cluster.Problem
	// seen has the pods that a search has found with an earlier value.
	seen map[types.UID]retire.Obstacle
}

// Wait returns true once an object's old value can be switched off: it has a new one, its readers
// have proved that, and no pod holds an earlier one under any name, or may go back to one. It
// returns false after the timeout, or as soon as waiting cannot help.
func (s Session) Wait(ctx context.Context, request Retirement, format Format) (gone bool, _ error) {
	w := &waiter{Session: s, Retirement: request, subjects: map[string]*subject{}, memories: map[string]*rotate.Memory{}, searchedFor: -1, noted: map[string]bool{}, seen: map[types.UID]retire.Obstacle{}}
	if s.Namespace != "" {
		w.Home = s.Namespace
	}
	if err := w.checkObject(ctx); err != nil {
		return false, err
	}
	clock := s.Rotator.Clock
	for deadline := clock.Now().Add(request.Timeout); ; {
		began := clock.Now()
		isLast := !began.Before(deadline) || ctx.Err() != nil
		o := w.look(ctx)
		// The search reads every Secret, so it is left out while its result could change nothing.
		if isLast || o.isClear() || o.isHopeless(deadline) || len(o.earlier()) != w.searchedFor {
			w.search(ctx, o)
		}
		if o.isClear() {
			w.closeWaysBack(ctx, o)
		}
		if isLast || o.isClear() || o.isHopeless(deadline) {
			return o.isClear(), w.print(o, format)
		}
		w.note(o)
		clock.Sleep(max(min(max(readerPoll, restPerLook*clock.Now().Sub(began)), deadline.Sub(clock.Now())), 0))
	}
}

// checkObject refuses a name that is more likely a slip than an object to come.
func (w *waiter) checkObject(ctx context.Context) error {
	if w.Home != "" {
		if _, err := inspect.Original(ctx, w.Rotator.Reader, w.Home, w.Object); !api.IsMissingRight(err) {
			return err
		}
		return nil
	}
	metas, err := w.Rotator.Reader.Metas(ctx, w.Object.Kind, "")
	switch i := slices.IndexFunc(metas, func(m cluster.Meta) bool { return m.ID() == w.Object }); {
	case api.IsMissingRight(err):
		return nil
	case err != nil:
		return err
	case i < 0:
		return fmt.Errorf("no namespace has %s, so there is no current value to compare with", w.Object)
	default:
		_, err = inspect.Original(ctx, w.Rotator.Reader, metas[i].Namespace, w.Object)
		return err
	}
}

// note says for whom it waits, each time that changes.
func (w *waiter) note(o *outlook) {
	var lines []string
	if o.halt != nil {
		lines = append(lines, "halted: "+o.halt.Summary(w.Object))
	}
	byResult, end := map[PlaceResult][]string{}, time.Time{}
	for _, h := range o.found {
		if h.until.After(end) {
			end = h.until
		}
		switch who := w.name(h.who); {
		case h.isCheck:
		case h.who.Name == "":
			lines = append(lines, "waiting, since "+h.Detail)
		case isObject(h.who):
			lines = append(lines, fmt.Sprintf("waiting for %s: %s; %s", who, h.Detail, h.Advice))
		case !slices.Contains(byResult[h.Result], who):
			byResult[h.Result] = append(byResult[h.Result], who)
		}
	}
	until := ""
	if !end.IsZero() {
		until = ", until " + cluster.Stamp(end) + " at the earliest"
	}
	for _, group := range []struct {
		result PlaceResult
		format string
	}{
		{Remains, "waiting for %s to leave an earlier value"},
		{Unknown, "waiting for %s, which may have an earlier value"},
		{Unproved, "waiting for %s to stay Ready on the current value" + until},
	} {
		if names := byResult[group.result]; len(names) > 0 {
			lines = append(lines, fmt.Sprintf(group.format, cluster.Abridge(slices.Sorted(slices.Values(names)))))
		}
	}
	for _, line := range lines {
		if !w.noted[line] {
			w.noted[line] = true
			fmt.Fprintln(w.Err, printable.Text(line))
		}
	}
	// A check's problem is told when it begins, since its message changes with each run.
	for _, problem := range o.checks {
		if !slices.ContainsFunc(w.checks, func(told cluster.Problem) bool { return told.Object.Key == problem.Object.Key }) {
			fmt.Fprintln(w.Err, printable.Text(fmt.Sprintf("waiting for the check %s: %s", w.name(problem.Object.Key), problem.Message)))
		}
	}
	w.checks = o.checks
}

func (w *waiter) print(o *outlook, format Format) error {
	report := placeReport{Object: w.Object.String(), Gone: o.isClear()}
	for _, h := range o.found {
		report.Places = append(report.Places, h.Place)
	}
	if o.home != nil {
		report.Keys, report.KeptSince = o.home.Rotated(), o.home.Since()
	}
	verdict := w.verdict(o, report)
	if o.halt != nil {
		report.Halted = o.halt.Summary(w.Object)
		verdict += fmt.Sprintf(" The rotation is Halted, since %s. Write a good value, or see `kubectl keyturn status -n %s`.", printable.Text(report.Halted), o.halt.Where.Namespace)
	}
	for _, problem := range o.checks {
		if !report.Gone {
			verdict += printable.Text(fmt.Sprintf(" The check %s has failed; see `kubectl keyturn status -n %s`.", problem.Object.Key, problem.Object.Namespace))
		}
	}
	return w.printPlaces(format, report, verdict)
}

func (w *waiter) verdict(o *outlook, report placeReport) string {
	switch {
	case o.has(Unchanged):
		return fmt.Sprintf("Do not switch the old value off: %s is not known to have a new one.", w.Object)
	case o.has(Remains, Unknown):
		return fmt.Sprintf("An earlier value of %s is still in use, or may be.", w.Object)
	case !o.isClear():
		return fmt.Sprintf("Do not switch the old value off: the current one of %s is not known to work.", w.Object)
	}
	scope := "Every namespace was searched."
	if w.ReadersOnly {
		scope = "Other names were not searched."
	} else if w.Namespace != "" {
		scope = "Other namespaces were not searched; -A does that."
	}
	if len(w.Skip) > 0 {
		scope += " Doubts about what --skip names were passed over."
	}
	return fmt.Sprintf("The readers run well on the %s that was written at %s. %s\nNo running pod holds an earlier value of %s.",
		printable.Text(cluster.Abridge(report.Keys)), cluster.Stamp(report.KeptSince), scope, w.Object)
}
