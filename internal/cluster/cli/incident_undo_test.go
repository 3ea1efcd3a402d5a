package cli_test

import (
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/shared/marks"
)

func TestUndoGoesByTheLastChangeThoughAnEarlierOneWaits(t *testing.T) {
	in := newIncident(t)
	in.Set("db", "a", "0", "b", "0")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("Deployment/batch", "", fake.Mount("db", "b"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "b"))
	in.pass(5 * time.Minute)
	in.Annotate("Deployment/batch", "paused", "true")
	in.Set("db", "a", "0", "b", "1")
	in.pass(3 * 24 * time.Hour)
	in.Set("db", "a", "wrong", "b", "1")
	in.pass(5 * time.Minute)
	in.must(nil, in.undo(""))
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0")
	in.expectReady("store", "db/b", "1")
}

func TestUndoPassesOverAWorkloadThatWasDeployedSince(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.Set("db", "a", "wrong")
	in.pass(5 * time.Minute)
	in.add("Deployment/new", 1, "", "db")
	in.must(nil, in.undo(""))
	in.pass(time.Minute)
	in.expectReady("api", "db/a", "0 0")
}

func TestUndoSkipsAValueThatWasReplacedWhileItSoaked(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.Set("db", "a", "typo")
	in.pass(10 * time.Second)
	in.Set("db", "a", "1")
	in.pass(time.Hour)
	in.must(nil, in.undo(""))
	in.expectPinned("Deployment/api", "0")
}

func TestUndoCoversAReaderThatStillWaits(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", "0", "b", "0")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "b"))
	in.pass(5 * time.Minute)
	in.Annotate("StatefulSet/store", "window", "02:00-03:00")
	in.Set("db", "a", "wrong", "b", "wrong")
	in.pass(5 * time.Minute)
	out := in.must(nil, in.undo(""))
	in.pass(24 * time.Hour)
	in.expectReady("api", "db/a", "0")
	if strings.Contains(in.Started("store", "db/b"), "wrong") {
		in.failf("store got the undone value; undo said:\n%s", out)
	}
}

func TestUndoDoesNotGoByAReaderThatRolledLate(t *testing.T) {
	in := newDebouncedIncident(t)
	in.Set("db", "a", "0", "b", "0")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("Deployment/batch", "", fake.Mount("db", "b"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "b"))
	in.pass(5 * time.Minute)
	in.Annotate("Deployment/batch", "window", "23:00-23:30")
	in.Set("db", "a", "0", "b", "1")
	in.pass(20 * time.Hour)
	in.Set("db", "a", "wrong", "b", "1")
	in.pass(4 * time.Hour)
	in.expectReady("batch", "db/b", "1")
	in.must(nil, in.undo(""))
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0")
	in.expectReady("store", "db/b", "1")
}

func TestUndoSkipsAValueThatNeverWorked(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("StatefulSet/api", 1, "", "db")
	in.halt()
	mend := in.also(fake.Crashing, anyPod)
	in.pass(10 * time.Minute)
	mend()
	in.Set("db", "a", "wrong")
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "wrong")
	in.must(nil, in.undo(""))
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0")
}

func TestUndoGivesAReaderAGoodValueThatItMissed(t *testing.T) {
	in := newDebouncedIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("StatefulSet/store", 1, "", "db")
	in.closeWindow("StatefulSet/store")
	in.Set("db", "a", "1")
	in.pass(time.Hour)
	good := in.controller.Step(in.Key("Deployment/api")).Object(db).Pin
	in.halt()
	in.also(fake.Crashing, holding("db/a", "0"))
	in.pass(time.Hour)
	in.expectReady("store", "db/a", "")
	in.must(nil, in.undo(good))
	in.pass(48 * time.Hour)
	in.expectReady("store", "db/a", "1")
}

func TestAnUndonePairComesBackTogetherOnAReaderThatNeverGotIt(t *testing.T) {
	for _, retried := range []marks.Name{db, token} {
		t.Run(retried.Name, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "db", "token")
			in.Set("db", "a", "earlier")
			in.pass(24 * time.Hour)
			in.also(fake.Crashing, func(s fake.Start) bool { return (s.Values["db/a"] == "1") != (s.Values["token/t"] == "1") })
			mend := in.also(fake.Crashing, holding("db/a", "1"))
			in.Set("db", "a", "1")
			in.Set("token", "t", "1")
			in.pass(2 * time.Minute)
			in.must(nil, in.undo(""))
			in.must(nil, func(s cli.Session) error { return s.Undo(t.Context(), token, "") })
			in.pass(time.Hour)
			mend()
			in.must(nil, func(s cli.Session) error { return s.Retry(t.Context(), retried, false) })
			in.pass(24 * time.Hour)
			in.expectReady("store", "db/a", "1")
		})
	}
}

func TestUndosOfSeparateChangesEndApartThoughOneRollHadBoth(t *testing.T) {
	for name, change := range map[string]func(incident){
		"after a pause": func(in incident) {
			in.Annotate("StatefulSet/store", "paused", "true")
			in.Set("token", "t", "wrong")
			in.pass(3 * time.Hour)
			in.Set("db", "a", "wrong")
			in.pass(3 * time.Hour)
			in.Annotate("StatefulSet/store", "paused", "false")
		},
		"as a retry": func(in incident) {
			in.halt()
			in.pass(3 * time.Hour)
			in.Set("token", "t", "wrong")
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "db", "token")
			change(in)
			in.pass(time.Hour)
			in.expectReady("store", "token/t", "wrong")
			in.must(nil, func(s cli.Session) error {
				return s.Undo(t.Context(), token, "")
			})
			in.must(nil, in.undo(""))
			in.pass(time.Hour)
			in.Set("db", "a", "1")
			in.pass(time.Hour)
			in.expectReady("api", "db/a", "1 1")
			in.expectReady("api", "token/t", "0 0")
		})
	}
}

func TestAnUndonePairComesBackTogetherThoughAReaderGotOneAlone(t *testing.T) {
	for name, test := range map[string]struct {
		gap     time.Duration
		hasSide bool
		// apiNeedsBoth has the first reader crash on one half, too.
		apiNeedsBoth bool
	}{
		"the writes are seconds apart":     {gap: 10 * time.Second},
		"it failed on the first half":      {gap: time.Minute, apiNeedsBoth: true},
		"it reads another key of the pair": {hasSide: true},
	} {
		t.Run(name, func(t *testing.T) {
			in := newTokenIncident(t)
			in.Set("db", "a", "0", "b", "0")
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "db", "token")
			if test.hasSide {
				in.Deploy("Deployment/side", "", fake.Mount("db", "b")+", "+fake.Mount("token"))
			}
			in.Set("db", "a", "earlier", "b", "0")
			in.pass(24 * time.Hour)
			in.closeWindow("StatefulSet/store")
			in.also(fake.Crashing, func(s fake.Start) bool {
				return (s.Workload == "store" || test.apiNeedsBoth) && (s.Values["db/a"] == "1") != (s.Values["token/t"] == "1")
			})
			in.Set("db", "a", "1", "b", "0")
			if test.gap > 0 {
				in.pass(test.gap)
			}
			in.Set("token", "t", "1")
			in.pass(10 * time.Minute)
			if out, err := in.run(nil, in.undo("")); (err != nil) != test.apiNeedsBoth {
				t.Fatalf("undo ended in %v:\n%s", err, out)
			}
			in.must(nil, func(s cli.Session) error { return s.Undo(t.Context(), token, "") })
			in.pass(time.Hour)
			in.must(nil, func(s cli.Session) error { return s.Retry(t.Context(), db, false) })
			in.pass(7 * 24 * time.Hour)
			in.expectReady("api", "token/t", "1 1")
			in.expectReady("store", "db/a", "1")
		})
	}
}
