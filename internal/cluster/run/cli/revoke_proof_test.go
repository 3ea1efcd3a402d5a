package cli_test

import (
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/drill"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/cluster/run/cli"
)

func newLeakIncident(t *testing.T) terminal {
	in := newIncident(t)
	in.Set("db", "a", leaked)
	in.Add("Deployment/api", 2, "", "db")
	in.Add("Deployment/web", 2, "", "db")
	return in
}

// expectRefusal wants revoke to write nothing, and to end in an error with all the parts.
func (in terminal) expectRevokeRefused(parts ...string) {
	in.T.Helper()
	in.ExpectNoWrite(func() {
		_, gone, err := in.revoke(nil, cli.Revocation{})
		in.ExpectLines(fmt.Sprint(gone, err), 1, append(parts, "false")...)
	})
}

func TestDryRunOfRevokeTellsOfAValueThatNobodyHasTried(t *testing.T) {
	const warning = "No reader has run well on the current value of secret/db"
	in := newLeakIncident(t)
	in.Set("db", "a", fresh)
	written := in.Now().Format(time.RFC3339)
	in.ExpectLines(in.expectRevoke(true, drill.DryRun, cli.Revocation{}), 1, warning, "One would try it first")

	in.Pass(5 * time.Minute)
	out := in.expectRevoke(true, nil, cli.Revocation{})
	in.ExpectLines(out, 0, warning)
	in.ExpectLines(out, 1, "is nowhere in namespace apps", "The value written at "+written+" is still in use")
}

func TestRevokeNowSaysThatItsRollsHaveFailed(t *testing.T) {
	in := newLeakIncident(t)
	in.Set("db", "a", "bad")
	out := in.expectRevoke(false, nil, cli.Revocation{Now: true})
	in.ExpectLines(out, 2, "Pod/api-", "the roll of Deployment/api failed", "keeps exiting", "Write a value that works")
	in.ExpectLines(out, 0, "is replacing its pods")

	history := in.History()
	in.ExpectLines(history, 1, "rotation", "operator", "0/2", "failed")
}

func TestRevokeWaitsForADeployThatMendsAFailedRoll(t *testing.T) {
	in := newIncident(t)
	in.Set("db", "a", leaked)
	in.Add("Deployment/api", 2, "", "db")
	in.Also(kubelet.NoImage, func(s fake.Start) bool { return s.Values["db/a"] == fresh && drill.Runs("app:1")(s) })
	in.Set("db", "a", fresh)
	in.Pass(time.Hour)
	in.Also(kubelet.SlowStart(20*time.Second), drill.Runs("v2"))
	in.Ship("Deployment/api", "v2")
	in.expectRevoke(true, nil, cli.Revocation{Now: true})
}

func TestRevokeRefusesAValueThatAReaderHasFailedOn(t *testing.T) {
	in := newLeakIncident(t)
	in.Halt()
	in.expectRevokeRefused("Deployment/api failed on the current value of secret/db", "keeps exiting", "--now")
	in.ExpectReached("bad", "api")

	// The database has caught up with it.
	in.CrashOn("none")
	in.expectRevoke(true, nil, cli.Revocation{Now: true})
	in.ExpectReady("web", "db/a", "bad bad")
}

func TestRevokeRefusesAHaltedValueThatWasUndone(t *testing.T) {
	in := newLeakIncident(t)
	in.Halt()
	in.Must(nil, in.UndoTo(drill.DB, ""))
	in.Pass(time.Minute)
	in.expectRevokeRefused("Deployment/api failed on the current value of secret/db")
}

// The refusal of a value that is over a day old would advise --keep-current.
func TestRevokeTellsOfAHaltBeforeAnyOtherDoubt(t *testing.T) {
	in := newLeakIncident(t)
	in.Halt()
	in.Pass(25 * time.Hour)
	in.expectRevokeRefused("Deployment/api failed on the current value of secret/db")
}

func TestRevokeRefusesAValueThatFailedOnlyBesideAnother(t *testing.T) {
	in := newIncident(t)
	in.Set("db", "a", leaked)
	in.Add("Deployment/api", 2, "keyturn.dev/on-failure: halt", "db", "token")
	in.Add("StatefulSet/store", 1, "", "db")
	in.Set("token", "t", "1")
	in.Set("db", "a", "bad")
	in.Pass(10 * time.Minute)
	in.expectRevokeRefused("Deployment/api failed on the current value of secret/db, together with that of secret/token")
}

// newBadTokenIncident has halted on a good password and a bad token, which changed together.
func newBadTokenIncident(t *testing.T) terminal {
	in := newIncident(t)
	in.Set("db", "a", leaked)
	in.Add("Deployment/api", 2, "", "db", "token")
	in.Add("StatefulSet/store", 1, "", "db", "token")
	in.Also(kubelet.Crashes, drill.Holding("token/t", "bad"))
	in.Set("db", "a", fresh)
	in.Set("token", "t", "bad")
	in.Pass(2 * time.Minute)
	return in
}

func TestRevokeLeavesAHaltedTokenBehind(t *testing.T) {
	in := newBadTokenIncident(t)
	in.expectRevoke(true, nil, cli.Revocation{KeepCurrent: true})
	in.Pass(drill.Day)
	in.ExpectReady("store", "token/t", "0")
	in.ExpectReady("store", "db/a", fresh)
	in.ExpectWaitFor(true, nil, keepCurrent)
}

func TestRevokeNowWaitsThroughABriefCrash(t *testing.T) {
	in := newLeakIncident(t)
	valid := in.Now().Add(20 * time.Second)
	in.Also(kubelet.Crashes, func(s fake.Start) bool { return s.Values["db/a"] == fresh && in.Now().Before(valid) })
	in.Set("db", "a", fresh)
	in.expectRevoke(true, nil, cli.Revocation{Now: true})
}

func TestAGoodValueMendsARevokeDuringAHalt(t *testing.T) {
	in := newIncident(t)
	in.Set("db", "a", "leaked-password")
	in.Add("Deployment/api", 2, "", "db")
	in.Add("StatefulSet/store", 1, "", "db")
	in.Halt()
	if out, gone, _ := in.revoke(nil, cli.Revocation{KeepCurrent: true, Now: true}); in.PinnedTo("Deployment/api") == "leaked-password" {
		t.Errorf("api is still on the leaked value, and revoke says gone=%t:\n%s", gone, out)
	}
	in.Pass(3 * time.Hour)
	in.Set("db", "a", "good-password")
	in.Pass(time.Hour)
	in.ExpectReady("api", "db/a", "good-password good-password")
	in.ExpectReady("store", "db/a", "good-password")
}

func TestRevokeWithATypoStopsAtOneReader(t *testing.T) {
	for _, annotation := range []string{"live-pin", "follow"} {
		t.Run(annotation, func(t *testing.T) {
			term := fleet(t, 0)
			term.CrashOn("bad")
			term.write("db", "a", leaked)
			for _, id := range []string{"Deployment/api", "Deployment/web"} {
				term.Add(id, 1, "keyturn.dev/"+annotation+": db", "db")
			}
			term.Annotate("Namespace/apps", "paused", "true")
			term.Set("db", "a", "bad")
			out, _, err := term.revoke(nil, revoking(leaked))
			term.ExpectLines(fmt.Sprint(out, err), 1, "nothing is revoked, since Deployment/api failed", "--now")
			term.ExpectReached("bad", "api")
			term.expectRunning(leaked + " " + leaked)
		})
	}
}

func TestRevokeDoesNotAskWhichValueLeakedIfItWasTold(t *testing.T) {
	in := newLeakIncident(t)
	in.Set("db", "a", fresh)
	in.Pass(5 * time.Minute)
	out := in.expectRevoke(true, nil, cli.Revocation{Keys: []string{"a"}, Value: drill.ValueFile(leaked)})
	in.ExpectLines(out, 1, "is nowhere in namespace apps")
	in.ExpectLines(out, 0, "be sure")
}
