package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/status"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

var db = marks.Name{Kind: refs.Secret, Name: "db"}

// pinnedPair has the Deployments api and web, which live-pin db and crash on the value "bad".
func pinnedPair(t *testing.T) terminal {
	term := fleet(t, 0)
	for _, id := range []string{"Deployment/api", "Deployment/web"} {
		term.Deploy(id, "keyturn.dev/live-pin: db", fake.Mount("db"))
	}
	term.crashOn("bad")
	term.sync(nil)
	term.Sleep(time.Minute)
	return term
}

func (term terminal) crashOn(value string) {
	term.Kubelet = func(start fake.Start) fake.PodState {
		if start.Values["db/a"] == value {
			return fake.Crashing
		}
		return fake.Ready
	}
}

// rotate writes a value and syncs, and returns the version that it became.
func (term terminal) rotate(value string) string {
	term.t.Helper()
	term.Set("db", "a", value)
	term.sync(nil)
	term.Sleep(time.Minute)
	return term.version()
}

// rotateToBad returns what sync printed.
func (term terminal) rotateToBad() string {
	term.t.Helper()
	term.Set("db", "a", "bad")
	return term.fails(func(s cli.Session) error { return s.Sync(term.t.Context(), nil) }, "the roll of Deployment/api failed")
}

func (term terminal) version() string {
	pins := refs.Object(term.Get("Deployment/api").Object).Get("spec", "template", "metadata", "annotations", marks.Pins).Text()
	return strings.TrimPrefix(pins, "secret/db=")
}

func (term terminal) undo(version string) func(cli.Session) error {
	return func(s cli.Session) error { return s.Undo(term.t.Context(), db, version) }
}

func (term terminal) retry(s cli.Session) error { return s.Retry(term.t.Context(), db, false) }

func (term terminal) history(subject cli.Subject, format cli.Format) string {
	term.t.Helper()
	return term.must(nil, func(s cli.Session) error { return s.History(term.t.Context(), subject, format) })
}

func (term terminal) rolls(subject cli.Subject) []status.Roll {
	term.t.Helper()
	var report struct{ Rolls []status.Roll }
	clustertest.Must(term.t, json.Unmarshal([]byte(term.history(subject, cli.JSON)), &report))
	return report.Rolls
}

func (term terminal) fails(command func(cli.Session) error, want string) string {
	term.t.Helper()
	out, err := term.run(nil, command)
	if err == nil || !strings.Contains(err.Error(), want) {
		term.t.Fatalf("got the error %v, want %q, after:\n%s", err, want, out)
	}
	return out
}

// expectRunning compares the values that the Ready pods hold, oldest first.
func (term terminal) expectRunning(want string) {
	term.t.Helper()
	term.Settle()
	var got []string
	for _, start := range term.Running("") {
		got = append(got, start.Values["db/a"])
	}
	if strings.Join(got, " ") != want {
		term.t.Fatalf("the Ready pods hold %q, want %q", got, want)
	}
}

func (term terminal) expectNoWrite(during func()) {
	term.t.Helper()
	writes := len(term.Writes())
	if during(); len(term.Writes()) > writes {
		term.t.Fatalf("it wrote %q", term.Writes()[writes:])
	}
}

func TestSyncAndStatusTellOfAHalt(t *testing.T) {
	term := pinnedPair(t)
	out := term.rotateToBad()
	term.expectLines(out, 1, "Deployment/web waits: Deployment/api tries this value")
	term.expectLines(out, 1, "Deployment/api rolled back: ", "secret/db="+term.version())
	term.expectLines(out, 1, "Deployment/api is healthy again, on its former value")
	term.expectLines(out, 1, "Deployment/web not rolled: ", "Deployment/api failed on this value")
	term.expectRunning("0 0")

	out, problems := term.status(nil)
	term.expectLines(out, 1, " Halted ", "secret/db changed (a), written by operator", "CrashLoopBackOff")
	term.expectLines(out, 1, "   Write a good value, or if this one is good, run `kubectl keyturn retry -n apps secret/db`\n")
	if problems != 1 {
		t.Errorf("there are %d problems in:\n%s", problems, out)
	}
}

func TestHistoryOfAnObjectAndOfAWorkload(t *testing.T) {
	term := pinnedPair(t)
	good := term.rotate("1")
	term.rotateToBad()
	term.expectNoWrite(func() {
		out := term.history(cli.Subject{Object: db}, cli.Table)
		term.expectLines(out, 2, " adoption ", "completed")
		term.expectLines(out, 2, " rotation ", " a ", "operator", good, "completed")
		term.expectLines(out, 1, "Deployment/api", " rotation ", "rolled back: the pod ", "CrashLoopBackOff")
		term.expectLines(out, 1, "Deployment/api", " rollback ", good, "completed")
	})
	web, err := cli.ParseWorkload("deploy/web", term.Registry)
	clustertest.Must(t, err)
	rolls := term.rolls(cli.Subject{Workload: web})
	if len(rolls) != 2 {
		t.Fatalf("web has the rolls %+v", rolls)
	}
	r := rolls[1]
	if got, want := fmt.Sprintln(r.Workload, r.Object, r.Purpose, r.Keys, r.Manager, r.Version, r.Outcome),
		"Deployment/web secret/db rotation [a] operator "+good+" completed\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHistoryKeepsTheLastTwentyOfAPlainReader(t *testing.T) {
	term := fleet(t, 2)
	term.expectLines(term.history(cli.Subject{Object: db}, cli.Table), 1, "No rolls on record for secret/db in namespace apps.")
	term.expectLines(term.history(cli.Subject{Object: db}, cli.JSON), 1, `"rolls": []`)
	for i := range 11 {
		term.Set("db", fmt.Sprint("k", i), "x")
		term.sync(nil)
		term.Settle()
		term.Sleep(time.Hour)
	}
	rolls := term.rolls(cli.Subject{Object: db})
	if len(rolls) != 20 || fmt.Sprint(rolls[0].Keys, rolls[19].Keys) != "[k0 k1] [k10 k9]" || rolls[19].Version != "" || rolls[19].Outcome != "completed" {
		t.Errorf("got %+v", rolls)
	}
}

func TestRenderedCopiesHaveAHistoryAndNoUndo(t *testing.T) {
	term := fleet(t, 0)
	for i, name := range []string{"db-aaaaaaaaaa", "db-bbbbbbbbbb"} {
		term.AddCopy(name, "a", fmt.Sprint(i), "same", "x")
		term.Annotate("Secret/db", "current", name)
		term.Deploy("Deployment/web", "", fake.Mount(name))
		term.Sleep(time.Minute)
	}
	out := term.history(cli.Subject{Object: db}, cli.Table)
	term.expectLines(out, 1, " deploy ", "aaaaaaaaaa", "replaced")
	term.expectLines(out, 1, " deploy ", " a ", "operator", "bbbbbbbbbb", "healthy")
	term.expectLines(out, 0, "same")
	term.expectNoWrite(func() {
		term.fails(term.undo(""), "`helm rollback`")
		term.fails(term.retry, "nothing is halted or undone")
	})
}

func TestUndoStaysUntilRetry(t *testing.T) {
	term := pinnedPair(t)
	former, current := term.version(), term.rotate("1")
	term.expectNoWrite(func() {
		term.expectLines(term.must(dryRun, term.undo("")), 2, " rolled: ", former, "(dry run)")
	})
	out := term.must(nil, term.undo(""))
	term.expectLines(out, 2, " is healthy")
	term.expectLines(out, 1, "secret/db itself is not changed", "`kubectl keyturn retry -n apps secret/db`")
	term.expectRunning("0 0")

	term.expectLines(term.sync(nil), 2, " is behind: ", "kubectl keyturn retry")
	term.expectLines(term.must(nil, term.undo("")), 0, " rolled")
	out, _ = term.status(nil)
	term.expectLines(out, 1, "db-"+current, "current, live")
	term.expectNoWrite(func() {
		out := term.must(dryRun, term.retry)
		term.expectLines(out, 1, "Deployment/api rolled: ", "(dry run)")
		term.expectLines(out, 1, "Deployment/web would wait: ")
	})
	term.expectRunning("0 0")
	term.must(nil, term.retry)
	term.expectRunning("1 1")
	term.expectLines(term.must(nil, term.retry), 2, " unchanged")
}

func TestUndoToAVersion(t *testing.T) {
	term := pinnedPair(t)
	oldest, collected := term.version(), term.rotate("1")
	term.rotate("2")
	current := term.rotate("3")
	term.Remove("Secret/db-" + collected)
	term.AddCopy("db-aaaaaaaaaa", "a", "rendered")
	term.expectNoWrite(func() {
		term.fails(term.undo(collected), "`kubectl keyturn history -n apps secret/db` lists the versions")
		term.fails(term.undo("aaaaaaaaaa"), "is not a live copy of secret/db")
	})
	version, err := cli.ParseVersion("db-"+oldest, db)
	clustertest.Must(t, err)
	term.must(nil, term.undo(version))
	term.expectRunning("0 0")
	term.must(nil, term.undo(current))
	term.expectRunning("3 3")
	term.expectLines(term.sync(nil), 2, " unchanged")
}

func TestUndoNeverReturnsToAFailedValue(t *testing.T) {
	term := pinnedPair(t)
	term.expectNoWrite(func() { term.fails(term.undo(""), "it has had no earlier version of secret/db") })
	term.rotateToBad()
	term.rotate("1")
	bad := term.rolls(cli.Subject{Object: db})[2].Version
	term.expectNoWrite(func() { term.fails(term.undo(bad), "it failed on version "+bad) })
	term.must(nil, term.undo(""))
	term.expectRunning("0 0")
}

func TestUndoSaysThatAPlainReaderCannotGoBack(t *testing.T) {
	plain := fleet(t, 1)
	plain.expectNoWrite(func() { plain.fails(plain.undo(""), "write the former value into it") })

	term := pinnedPair(t)
	term.Deploy("Deployment/plain", "keyturn.dev/follow: db", fake.Mount("db"))
	term.sync(nil)
	term.rotate("1")
	out := term.must(nil, term.undo(""))
	term.expectLines(out, 1, "Deployment/plain")
	term.expectLines(out, 1, "Deployment/plain cannot go back")
	term.expectRunning("1 0 0")

	term.Set("db", "a", "2")
	term.must(nil, term.undo(""))
	term.expectRunning("1 0 0")
}

func TestRetryEndsAHalt(t *testing.T) {
	term := pinnedPair(t)
	term.rotateToBad()
	term.expectLines(term.fails(term.retry, "the roll of Deployment/api failed"), 1, "Deployment/api rolled back")
	term.expectRunning("0 0")
	term.crashOn("nothing")
	term.expectLines(term.must(nil, term.retry), 2, " rolled: secret/db changed (a)")
	term.expectRunning("bad bad")
	if out, problems := term.status(nil); problems > 0 {
		t.Errorf("status says:\n%s", out)
	}
}

func TestUndoAndRetryAsJSON(t *testing.T) {
	term := pinnedPair(t)
	term.rotate("1")
	inJSON := func(adjust func(*cli.Session), command func(cli.Session) error) (string, error) {
		var report struct {
			DryRun  bool
			Results []struct{ Namespace, Object, Message string }
		}
		out, err := term.run(adjust, func(s cli.Session) error {
			s.Err = &strings.Builder{}
			return s.In(cli.JSON, command)
		})
		clustertest.Must(t, json.Unmarshal([]byte(out), &report))
		return fmt.Sprint(report), err
	}
	if got, err := inJSON(dryRun, term.undo("")); err != nil || !strings.HasPrefix(got, "{true [{apps Deployment/api rolled: ") {
		t.Errorf("a dry run gives %s, %v", got, err)
	}
	term.rotateToBad()
	if got, err := inJSON(nil, term.retry); err == nil || !strings.HasPrefix(got, "{false ") || !strings.Contains(got, "{apps Deployment/api failed: ") {
		t.Errorf("a retry that fails gives %s, %v", got, err)
	}
}

func TestUndoTriesAgainAfterAConflict(t *testing.T) {
	term := pinnedPair(t)
	term.rotate("1")
	term.Intercept = func(r fake.Request) fake.Fault {
		if r.Verb != "get" && strings.HasSuffix(r.String(), "keyturn.deployment.web") {
			term.Intercept = nil
			term.Patch("Secret/keyturn.deployment.web", "metadata: {labels: {touched: now}}")
		}
		return fake.Fault{}
	}
	term.must(nil, term.undo(""))
	if term.expectRunning("0 0"); term.Intercept != nil {
		t.Error("there was no conflict")
	}
}

// raced is a clock whose sleeps give a controller the time to do all the work.
type raced struct {
	*fake.Cluster
	controller *fake.Syncer
}

func (r raced) Sleep(time.Duration) { r.controller.Run(2 * time.Minute) }

func TestRetryTellsOfWhatAControllerDidMeanwhile(t *testing.T) {
	term := pinnedPair(t)
	term.rotateToBad()
	retry := func(s cli.Session) error {
		s.Ops.Clock = raced{term.Cluster, term.NewSyncer()}
		return term.retry(s)
	}
	out := term.fails(retry, "the roll of Deployment/api failed")
	term.expectLines(out, 1, "Deployment/api failed: the pod")
	term.expectLines(out, 1, "Deployment/api is healthy again")
	term.crashOn("nothing")
	out = term.must(nil, retry)
	term.expectLines(out, 2, " is healthy\n")
	term.expectLines(out, 0, "unchanged")
}
