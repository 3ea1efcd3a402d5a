package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestATokenThatIsReplacedDuringAHaltReachesItsReaders(t *testing.T) {
	for name, overlap := range map[string]time.Duration{"at once": 0, "a minute later": time.Minute} {
		t.Run(name, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("Deployment/web", 2, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "db", "token")
			in.halt()
			in.pass(2 * time.Hour)
			in.Set("token", "t", "1")
			if overlap > 0 {
				in.pass(overlap)
			}
			in.also(fake.Crashing, holding("token/t", "0"))
			in.pass(48 * time.Hour)
			in.expectReached("bad", "api")
			in.expectReady("api", "token/t", "1 1")
			in.expectReady("web", "token/t", "1 1")
			in.expectReady("store", "token/t", "1")
		})
	}
}

func TestTheFirstReaderGetsANewTokenThoughItsWindowIsClosed(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "", "db", "token")
	in.halt()
	in.closeWindow("Deployment/api")
	in.Set("token", "t", "1")
	in.pass(time.Hour)
	in.also(fake.Crashing, holding("token/t", "0"))
	in.pass(7 * 24 * time.Hour)
	in.expectReady("api", "token/t", "1 1")
}

func TestAPausedFirstReaderDoesNotHoldAnotherSecret(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.add("Deployment/web", 2, "", "db", "token")
	in.halt()
	in.Annotate("Deployment/api", "paused", "true")
	in.pass(time.Hour)
	in.Set("token", "t", "1")
	in.pass(24 * time.Hour)
	in.expectReady("web", "token/t", "1 1")
	in.also(fake.Crashing, holding("token/t", "0"))
	in.pass(48 * time.Hour)
	in.expectReached("bad", "api")
	in.expectReady("web", "token/t", "1 1")
}

func TestATokenThatOnceChangedWithABadPasswordGetsFreeOfIt(t *testing.T) {
	in := newTokenIncident(t)
	in.add("StatefulSet/api", 1, "", "db", "token")
	in.add("StatefulSet/web", 1, "", "token")
	in.Set("db", "a", "bad")
	for i := range 6 {
		in.Set("token", "t", fmt.Sprint(i+1))
		in.pass(4 * time.Hour)
	}
	if started := in.Started("api", "db/a"); strings.Count(started, "bad") > 3 {
		t.Errorf("the only pod of api started on %s", started)
	}
	in.expectReady("web", "token/t", "6")
	in.also(fake.Crashing, holding("token/t", "0"))
	in.pass(48 * time.Hour)
	in.expectReady("api", "token/t", "6")
}

func TestAnUndoOfOneSecretKeepsTheGuardOfAnother(t *testing.T) {
	for _, undo := range []bool{false, true} {
		t.Run(fmt.Sprint("undo=", undo), func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("StatefulSet/api", 1, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "token")
			in.Set("db", "a", "wrong")
			in.pass(time.Hour)
			in.also(fake.Stalled, holding("token/t", "bad"))
			in.Set("token", "t", "bad")
			in.pass(2 * time.Minute)
			if undo {
				// It stays to see the token's roll fail.
				if out, err := in.run(nil, in.undo("")); err != nil && !strings.Contains(err.Error(), "failed") {
					t.Fatalf("%v, after:\n%s", err, out)
				}
				in.expectPinned("StatefulSet/api", "0")
			}
			in.pass(48 * time.Hour)
			in.expectReady("api", "token/t", "0")
			if rolls := in.purposes("StatefulSet/store"); strings.Contains(rolls, "rotation") {
				t.Errorf("store got the bad token too: %s", rolls)
			}
		})
	}
}

func TestAnUndoOutlastsTheMendOfAnotherSecret(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("Deployment/web", 2, "", "db", "token")
	in.Set("db", "a", "wrong")
	in.pass(time.Hour)
	in.must(nil, in.undo(""))
	in.pass(24 * time.Hour)
	in.Set("token", "t", "wrong")
	in.pass(time.Hour)
	in.must(nil, func(s cli.Session) error {
		return s.Undo(t.Context(), token, "")
	})
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0 0")
	in.Set("token", "t", "1")
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0 0")
	in.expectReady("web", "db/a", "0 0")
}

func TestTwoSecretsThatOnlyWorkTogetherOutlastTwoTypos(t *testing.T) {
	for _, id := range []string{"Deployment/api", "StatefulSet/api"} {
		t.Run(id, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add(id, 1, "", "db", "token")
			in.add("StatefulSet/store", 1, "", "db", "token")
			in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] != s.Values["token/t"] })
			in.Set("token", "t", "1")
			for _, value := range []string{"typo", "another typo", "1"} {
				in.Set("db", "a", value)
				in.pass(3 * time.Hour)
			}
			in.expectReady("store", "db/a", "1")
			in.expectProblems(0, "StatefulSet/store", "secret/token", "in sync")
		})
	}
}

func TestWhatChangedTogetherComesBackTogetherAfterAnUndo(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "", "db", "token")
	in.Set("db", "a", "wrong")
	in.Set("token", "t", "1")
	in.pass(time.Hour)
	in.Undo("Deployment/api")
	in.pass(time.Hour)
	in.expectReady("api", "token/t", "0 0")
	in.Set("db", "a", "1")
	in.pass(time.Hour)
	in.expectReady("api", "token/t", "1 1")
}

func TestAPairOutlastsAWaitOfItsFirstReader(t *testing.T) {
	for _, wait := range []string{"window", "paused"} {
		t.Run(wait, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("Deployment/web", 2, "", "db", "token")
			in.also(fake.Crashing, func(s fake.Start) bool { return s.Values["db/a"] != s.Values["token/t"] })
			in.Set("db", "a", "1")
			in.pass(2 * time.Minute)
			if wait == "window" {
				in.closeWindow("Deployment/api")
			} else {
				in.Annotate("Deployment/api", "paused", "true")
			}
			in.Set("token", "t", "1")
			in.pass(10 * time.Minute)
			in.Annotate("Deployment/api", "paused", "false")
			in.pass(14 * 24 * time.Hour)
			in.expectReady("api", "db/a", "1 1")
			in.expectReady("web", "db/a", "1 1")
		})
	}
}

func TestOneCrashDoesNotBringBackAValueThatItFailedOn(t *testing.T) {
	in := newTokenIncident(t)
	in.add("StatefulSet/api", 3, "", "db", "token")
	in.add("Deployment/web", 2, "", "token")
	in.also(fake.Crashing, holding("token/t", "bad"))
	in.halt()
	in.pass(2 * time.Hour)
	in.closeWindow("StatefulSet/api")
	in.Set("token", "t", "bad")
	in.pass(2 * time.Hour)
	before := strings.Count(in.Started("api", "db/a"), "bad")
	mend := in.also(fake.Crashing, func(s fake.Start) bool { return s.Pod.Name == "api-2" })
	in.pass(time.Minute)
	mend()
	in.pass(24 * time.Hour)
	if strings.Count(in.Started("api", "db/a"), "bad") > before {
		in.failf("api, with two Ready pods, got the password that it failed on: %s", in.purposes("StatefulSet/api"))
	}
	in.expectReady("api", "db/a", "0 0 0")
}

func TestAnUndoOutlastsAnotherOnAReaderThatNeverRolled(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("Deployment/web", 2, "", "db", "token")
	in.Annotate("Deployment/web", "paused", "true")
	in.Set("db", "a", "wrong")
	in.pass(time.Hour)
	in.must(nil, in.undo(""))
	in.Annotate("Deployment/web", "paused", "false")
	in.pass(24 * time.Hour)
	in.Set("token", "t", "wrong")
	in.pass(time.Hour)
	in.must(nil, func(s cli.Session) error {
		return s.Undo(t.Context(), token, "")
	})
	in.pass(time.Hour)
	in.expectReady("web", "db/a", "0 0")
	in.Set("token", "t", "1")
	in.pass(time.Hour)
	in.expectReady("web", "db/a", "0 0")
}

func TestStatusNamesTheSecretThatBrokeIt(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "keyturn.dev/on-failure: halt", "db", "token")
	in.also(fake.Crashing, holding("token/t", "bad"))
	in.Set("db", "a", "1")
	in.pass(20 * time.Second)
	in.Set("token", "t", "bad")
	in.pass(24 * time.Hour)
	out, _ := in.status(nil)
	in.expectLines(out, 1, "Halted", "secret/token changed", "failed on that")
}

func TestWhatWentAlongStaysHaltedWhenTheWayBackFails(t *testing.T) {
	for _, id := range []string{"Deployment/api", "StatefulSet/api"} {
		for _, cause := range []string{"old password off", "outage"} {
			t.Run(id+"/"+cause, func(t *testing.T) {
				in := newTokenIncident(t)
				in.add(id, 1, "", "db", "token")
				in.add("StatefulSet/store", 1, "", "token")
				in.also(fake.Crashing, holding("token/t", "bad"))
				in.Set("db", "a", "1")
				in.pass(20 * time.Second)
				mend := func() {}
				if cause == "outage" {
					mend = in.also(fake.Crashing, holding("db/a", "0"))
				} else {
					in.also(fake.Crashing, holding("db/a", "0"))
				}
				in.Set("token", "t", "bad")
				in.pass(3 * time.Minute)
				mend()
				in.pass(48 * time.Hour)
				if started := in.Started("store", "token/t"); strings.Contains(started, "bad") {
					in.failf("store started on %s; api: %s", started, in.purposes(id))
				}
			})
		}
	}
}

func TestStatusDoesNotBlameATokenThatIsBeingTriedAlone(t *testing.T) {
	in := newTokenIncident(t)
	in.add("Deployment/api", 2, "", "db", "token")
	in.add("Deployment/web", 2, "", "token")
	in.halt()
	in.Set("token", "t", "1")
	in.pass(20 * time.Second)
	in.expectReady("api", "token/t", "1 1")
	in.expectProblems(1, "Deployment/web", "Deployment/api has had this value of secret/token only beside one that may be bad")

	in.pass(time.Hour)
	history := in.must(nil, func(s cli.Session) error {
		return s.History(t.Context(), cli.Subject{Object: token}, cli.Table)
	})
	in.expectLines(history, 1, "rolled back", "that roll also brought secret/db")
	in.expectProblems(1, "It is rolled back")
}

func TestTwoHaltsDoNotHoldEachOther(t *testing.T) {
	for _, token := range []string{"bad", "valid late"} {
		t.Run(token, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("StatefulSet/store", 3, "", "db", "token")
			in.halt()
			in.pass(2 * time.Hour)
			in.closeWindow("Deployment/api")
			mend := in.also(fake.Crashing, holding("token/t", "1"))
			in.Set("token", "t", "1")
			in.pass(5 * time.Minute)
			if token == "valid late" {
				mend()
			}
			in.pass(14 * 24 * time.Hour)
			in.expectReached("bad", "api")
			if token == "valid late" {
				in.expectReady("store", "token/t", "1 1 1")
				in.expectReady("api", "token/t", "1 1")
			}
		})
	}
}

func TestAGoodTokenIsNotHaltedByAMissingImage(t *testing.T) {
	for _, when := range []string{"before", "alone"} {
		t.Run(when, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("Deployment/web", 2, "", "token")
			in.halt()
			in.pass(2 * time.Hour)
			// No new pod of api can be started from the moment at which it tries the token alone.
			in.also(fake.NoImage, func(s fake.Start) bool {
				return s.Workload == "api" && s.Values["token/t"] == "1" && (when == "before" || s.Values["db/a"] == "0")
			})
			in.Set("token", "t", "1")
			in.pass(7 * 24 * time.Hour)
			in.expectReady("web", "token/t", "1 1")
		})
	}
}

func TestARetryOfATokenDoesNotTakeAHaltedPassword(t *testing.T) {
	for _, wait := range []string{"window", "paused"} {
		t.Run(wait, func(t *testing.T) {
			in := newTokenIncident(t)
			in.add("Deployment/api", 2, "", "db", "token")
			in.add("StatefulSet/store", 3, "", "db", "token")
			in.halt()
			in.pass(2 * time.Hour)
			if wait == "window" {
				in.closeWindow("Deployment/api")
			} else {
				in.Annotate("Deployment/api", "paused", "true")
			}
			mend := in.also(fake.Crashing, holding("token/t", "1"))
			in.Set("token", "t", "1")
			in.pass(5 * time.Minute)
			mend()
			// Any event in the namespace has the controller look again.
			in.tick(2*time.Hour, 10*time.Minute)
			in.expectReached("bad", "api")
		})
	}
}
