package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/ops"
)

// terminal runs commands in one namespace of a cluster in memory.
type terminal struct {
	fake.Namespace
	t *testing.T
}

// fleet has Deployments app0, app1, ... that follow db, and their baselines.
func fleet(t *testing.T, size int) terminal {
	term := terminal{fake.New(t).Namespace("apps"), t}
	term.Set("db", "a", "0")
	for i := range size {
		term.Deploy(fmt.Sprint("Deployment/app", i), "keyturn.dev/follow: db", fake.Mount("db"))
	}
	term.sync(nil)
	term.Sleep(time.Minute)
	return term
}

func (term terminal) run(adjust func(*cli.Session), command func(cli.Session) error) (string, error) {
	var out strings.Builder
	s := cli.Session{Ops: term.Ops(), Kinds: term.Registry, Namespace: term.Name, Out: &out, Err: &out}
	if adjust != nil {
		adjust(&s)
	}
	err := command(s)
	return out.String(), err
}

func (term terminal) must(adjust func(*cli.Session), command func(cli.Session) error) string {
	term.t.Helper()
	out, err := term.run(adjust, command)
	clustertest.Must(term.t, err)
	return out
}

func (term terminal) sync(adjust func(*cli.Session), only ...cluster.Key) string {
	term.t.Helper()
	return term.must(adjust, func(s cli.Session) error { return s.Sync(term.t.Context(), only) })
}

func (term terminal) status(adjust func(*cli.Session)) (out string, problems int) {
	term.t.Helper()
	return term.must(adjust, func(s cli.Session) (err error) {
		problems, err = s.Status(term.t.Context(), cli.Table)
		return err
	}), problems
}

func dryRun(s *cli.Session) { s.DryRun, s.Ops.Writer, s.Ops.Events = true, ops.DryRun{}, ops.DryRun{} }

// expectLines fails unless so many lines of out hold all the parts.
func (term terminal) expectLines(out string, want int, parts ...string) {
	term.t.Helper()
	got := 0
	for line := range strings.Lines(out) {
		holds := true
		for _, part := range parts {
			holds = holds && strings.Contains(line, part)
		}
		if holds {
			got++
		}
	}
	if got != want {
		term.t.Fatalf("%d lines hold %q, want %d, in:\n%s", got, parts, want, out)
	}
}

func TestSyncSaysWhatWouldWaitAndThenRollsAllInTurn(t *testing.T) {
	term := fleet(t, 12)
	term.Set("db", "a", "1")
	writes := len(term.Writes())
	out := term.sync(dryRun)
	term.expectLines(out, 5, "rolled: secret/db changed (a) (dry run)")
	term.expectLines(out, 7, "would wait", "held by Deployment/app0, ")
	if len(term.Writes()) > writes {
		t.Errorf("a dry run wrote %q", term.Writes()[writes:])
	}
	out = term.sync(nil)
	term.expectLines(out, 12, "rolled: secret/db changed (a)")
	term.expectLines(out, 7, " waits: ")
	if len(term.Events) != 12 || term.Events[0].Reason != cluster.Rolled {
		t.Errorf("it left the Events %v", term.Events)
	}
}

func TestOneSyncRollsWhatChangedWhileNoBaselineCouldBeMade(t *testing.T) {
	term := fleet(t, 0)
	term.Deploy("Deployment/web", "keyturn.dev/follow: db, keyturn.dev/unrecorded: secret/db=0", fake.Mount("db"))
	term.Sleep(time.Minute)
	term.Set("db", "a", "1")
	out := term.sync(nil)
	term.expectLines(out, 1, "Deployment/web baseline recorded")
	term.expectLines(out, 1, "Deployment/web rolled")
	term.expectLines(term.sync(nil), 1, "Deployment/web unchanged")
}

func TestSyncOfOneWorkloadLeavesTheOthers(t *testing.T) {
	term := fleet(t, 2)
	term.Set("db", "a", "1")
	key, err := cli.ParseWorkload("deploy/app1", term.Registry)
	clustertest.Must(t, err)
	if out := term.sync(nil, key); out != "Deployment/app1 rolled: secret/db changed (a)\n" {
		t.Errorf("it printed\n%s", out)
	}
	key.Name = "absent"
	if _, err := term.run(nil, func(s cli.Session) error { return s.Sync(t.Context(), []cluster.Key{key}) }); err == nil {
		t.Error("a workload that is not there is no error")
	}
}

func TestSyncTriesAgainAfterAConflict(t *testing.T) {
	term := fleet(t, 1)
	term.Set("db", "a", "1")
	term.Intercept = func(r fake.Request) fake.Fault {
		if r.String() == "patch Deployment/app0" {
			term.Intercept = nil
			term.Patch("Deployment/app0", "metadata: {labels: {touched: now}}")
		}
		return fake.Fault{}
	}
	term.expectLines(term.sync(nil), 1, "rolled")
}

func TestStatusNamesWhoHoldsTheSlots(t *testing.T) {
	term := fleet(t, 3)
	other := term.Namespace.Namespace("other")
	other.Set("db", "a", "0")
	other.Deploy("Deployment/late", "keyturn.dev/follow: db", fake.Mount("db"))
	controller := term.NewSyncer()
	controller.Roll.MaxInFlight = 1
	controller.Run(time.Minute)
	term.Kubelet = func(fake.Start) fake.PodState { return fake.Stalled }
	term.Set("db", "a", "1")
	controller.Run(time.Second)
	other.Set("db", "a", "1")
	controller.Run(time.Second)

	writes := len(term.Writes())
	out, _ := term.status(nil)
	term.expectLines(out, 1, "Deployment/app0", "secret/db", "rolling")
	term.expectLines(out, 2, "pending: Queued")
	term.expectLines(out, 1, "Deployment/app1, Deployment/app2", " Queued ", "held by Deployment/app0")
	term.expectLines(out, 0, "in sync")
	out, _ = term.status(func(s *cli.Session) { s.Namespace = "other" })
	term.expectLines(out, 1, " Queued ", "held by workloads in other namespaces")
	out, _ = term.status(func(s *cli.Session) { s.Namespace = "" })
	term.expectLines(out, 1, "Deployment/late", " Queued ", "held by apps/Deployment/app0")
	if len(term.Writes()) > writes {
		t.Errorf("status wrote %q", term.Writes()[writes:])
	}
}

func TestStatusHasAProblemWhileABaselineCannotBeMade(t *testing.T) {
	term := fleet(t, 0)
	term.Deploy("Deployment/web", "keyturn.dev/follow: db", fake.Mount("db"))
	if _, problems := term.status(nil); problems != 0 {
		t.Errorf("there are %d problems before the first sync", problems)
	}
	term.Intercept = func(r fake.Request) (fault fake.Fault) {
		if r.Verb == "create" {
			fault.Err = fake.ErrInjected
		}
		return fault
	}
	if _, err := term.run(nil, func(s cli.Session) error { return s.Sync(t.Context(), nil) }); err == nil {
		t.Error("sync succeeded")
	}
	out, _ := term.status(nil)
	term.expectLines(out, 1, "Deployment/web", "NoBaseline")
}

func TestGCHoldAndRelease(t *testing.T) {
	term := fleet(t, 0)
	term.AddCopy("db-aaaaaaaaaa")
	term.AddCopy("db-bbbbbbbbbb")
	term.Sleep(time.Hour)
	name, err := cli.ParseObject("db-bbbbbbbbbb")
	clustertest.Must(t, err)
	gc := func(s cli.Session) error { return s.GC(t.Context(), cli.Table) }
	term.must(nil, func(s cli.Session) error { return s.Hold(t.Context(), name, "hold.keyturn.dev/vm") })
	term.expectLines(term.must(dryRun, gc), 1, "db-aaaaaaaaaa", "deleted (dry run)")
	out := term.must(nil, gc)
	term.expectLines(out, 1, "db-aaaaaaaaaa", "deleted")
	term.expectLines(out, 1, "db-bbbbbbbbbb", "kept", "finalizer: hold.keyturn.dev/vm")

	release, err := cli.ParseRelease([]string{"db"}, "vm", false, false)
	clustertest.Must(t, err)
	term.expectLines(term.must(nil, func(s cli.Session) error { return s.Release(t.Context(), release) }), 1, "released from hold.keyturn.dev/vm")
	term.must(nil, gc)
	if got := fmt.Sprint(term.IDs("Secret")); got != "[Secret/db]" {
		t.Errorf("what is left is %s", got)
	}
}
