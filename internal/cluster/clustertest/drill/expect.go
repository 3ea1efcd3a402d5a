package drill

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

// Failf fails the test, and adds what status says and what keyturn did last.
func (d Drill) Failf(format string, args ...any) {
	d.T.Helper()
	out, _ := d.Status(nil)
	const shown = 12
	out += strings.Join(d.log.lines[max(0, len(d.log.lines)-shown):], "")
	d.T.Errorf("%s; at %s status and the last Events say:\n%s", fmt.Sprintf(format, args...), cluster.Stamp(d.Now()), out)
}

// Pin returns the version of db that a workload's template names, or "".
func (d Drill) Pin(id string) string {
	w, _ := d.Workload(d.T.Context(), d.Key(id))
	return w.Template.Pins[DB]
}

// PinnedTo returns the key a of that version.
func (d Drill) PinnedTo(id string) string { return string(d.Data("Secret/db-" + d.Pin(id))["a"]) }

// ExpectPinned compares PinnedTo.
func (d Drill) ExpectPinned(id, want string) {
	d.T.Helper()
	if got := d.PinnedTo(id); got != want {
		d.Failf("%s is pinned to %q, want %q", id, got, want)
	}
}

// Ready returns one value of each Ready pod of a workload, or with "" of all, oldest first.
func (d Drill) Ready(workload, key string) string {
	var values []string
	for _, start := range d.Running(workload) {
		values = append(values, start.Values[key])
	}
	return strings.Join(values, " ")
}

// ExpectReady compares Ready.
func (d Drill) ExpectReady(workload, key, want string) {
	d.T.Helper()
	if got := d.Ready(workload, key); got != want {
		d.Failf("the Ready pods of %q hold %q of %s, want %q", workload, got, key, want)
	}
}

// Reached returns, sorted, the workloads that have started a pod that matches, after so many Starts.
func (d Drill) Reached(since int, match func(fake.Start) bool) (workloads []string) {
	for _, start := range d.Starts[since:] {
		if match(start) {
			workloads = append(workloads, start.Workload)
		}
	}
	slices.Sort(workloads)
	return slices.Compact(workloads)
}

// ExpectReached compares the workloads that have ever started a pod on a value of db.
func (d Drill) ExpectReached(value, want string) {
	d.T.Helper()
	if got := strings.Join(d.Reached(0, Holding("db/a", value)), " "); got != want {
		d.Failf("%q reached %q, want %q", value, got, want)
	}
}

// CountRolls passes some time, and counts the changes of a workload's spec.
func (d Drill) CountRolls(id string, period time.Duration) int64 {
	before := d.Get(id).GetGeneration()
	d.Pass(period)
	return d.Get(id).GetGeneration() - before
}

// CountEvents counts those so far that have a reason.
func (d Drill) CountEvents(reason cluster.Reason) (count int) {
	for _, event := range d.Events {
		if event.Reason == reason {
			count++
		}
	}
	return count
}

// ExpectEvents compares CountEvents.
func (d Drill) ExpectEvents(reason cluster.Reason, want int) {
	d.T.Helper()
	if got := d.CountEvents(reason); got != want {
		d.Failf("%d Events say %s, want %d", got, reason, want)
	}
}

// ExpectLines ends the test unless so many lines of out hold all the parts.
func (d Drill) ExpectLines(out string, want int, parts ...string) {
	d.T.Helper()
	got := 0
	for line := range strings.Lines(out) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			got++
		}
	}
	if got != want {
		d.T.Fatalf("%d lines hold %q, want %d, in:\n%s", got, parts, want, out)
	}
}

// ExpectProblems compares how many status has, and wants one line of it to hold all the parts, if there are any.
func (d Drill) ExpectProblems(want int, parts ...string) string {
	d.T.Helper()
	out, problems := d.Status(nil)
	if problems != want {
		d.T.Fatalf("status has %d problems, want %d:\n%s", problems, want, out)
	}
	if len(parts) > 0 {
		d.ExpectLines(out, 1, parts...)
	}
	return out
}

// ExpectNoWrite ends the test if keyturn writes anything.
func (d Drill) ExpectNoWrite(during func()) {
	d.T.Helper()
	writes := len(d.Writes())
	if during(); len(d.Writes()) > writes {
		d.T.Fatalf("it wrote %q", d.Writes()[writes:])
	}
}
