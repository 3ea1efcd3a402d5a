package incidents_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/drill"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/cluster/run/cli"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// switching runs enable, disable, pause or resume beside the controller.
func switching(in drill.Drill, more ...func(*cli.Session)) func(*cli.Session) {
	return func(s *cli.Session) {
		s.Switches = in.Cluster
		in.BesideController(s)
		for _, adjust := range more {
			adjust(s)
		}
	}
}

func enable(in drill.Drill, list string) drill.Command {
	names, _ := marks.ParseNameList(list)
	return func(s cli.Session) error { return s.Enable(in.T.Context(), names, 15*time.Minute) }
}

func disable(in drill.Drill) drill.Command {
	return func(s cli.Session) error { return s.Disable(in.T.Context(), 15*time.Minute) }
}

func livePinOf(in drill.Drill) string {
	return in.Get("Namespace/apps").GetAnnotations()[marks.LivePin]
}

func expectSwitchError(in drill.Drill, adjust func(*cli.Session), command drill.Command, want string) string {
	in.T.Helper()
	out, err := in.Try(adjust, command)
	if err == nil || !strings.Contains(err.Error(), want) {
		in.T.Fatalf("got the error %v, want %q, after:\n%s", err, want, out)
	}
	return out
}

func TestEnableListsWhatThenHappens(t *testing.T) {
	t.Parallel()
	in := drill.Empty(t)
	in.Set("token", "t", "0")
	in.Add("Deployment/api", 1, "keyturn.dev/order: '1'", "db")
	in.Add("StatefulSet/store", 2, "", "db")
	in.Add("Deployment/web", 2, "keyturn.dev/ignore: secret/token", "db", "token")
	in.Patch("Deployment/web", "spec: {template: {spec: {containers: [{name: app, image: 'app:1', readinessProbe: {tcpSocket: {port: 80}}}]}}}")
	in.Add("Deployment/static", 1, "")
	in.Apply("{kind: Pod, metadata: {name: lone}, spec: {containers: [{name: app}], volumes: [" + fake.Mount("db") + "]}}")
	in.Pass(time.Minute)

	var list string
	in.ExpectNoWrite(func() { list = in.Must(switching(in, drill.DryRun), enable(in, "")) })
	t.Log("\n" + list)
	in.ExpectLines(list, 1, "Deployment/web", " 2 ", " - ", "at once")
	in.ExpectLines(list, 1, "StatefulSet/store", "no readiness probe", "later: Deployment/web tries")
	in.ExpectLines(list, 1, "Deployment/api", "single pod, no readiness probe", "lower keyturn.dev/order")
	in.ExpectLines(list, 1, "single pod")
	in.ExpectLines(list, 1, "Deployment/web", "secret/token", "keyturn.dev/ignore")
	in.ExpectLines(list, 1, "Pod/lone", "secret/db", "cannot roll")
	in.ExpectLines(list, 0, "static")
	var listed, started []string
	for line := range strings.Lines(strings.Split(list, "\n\n")[0]) {
		if _, name, isRow := strings.Cut(strings.Fields(line)[0], "/"); isRow {
			listed = append(listed, name)
		}
	}

	since := len(in.Starts)
	in.ExpectLines(in.Must(switching(in), enable(in, "")), 1, "Namespace/apps is protected")
	for _, start := range in.Starts[since:] {
		if len(started) == 0 || started[len(started)-1] != start.Workload {
			started = append(started, start.Workload)
		}
	}
	if got, want := strings.Join(started, " "), strings.Join(listed, " "); got != want || livePinOf(in) != "*" {
		t.Fatalf("%q restarted under %q, and the list had %q", got, livePinOf(in), want)
	}
	in.CrashOn("bad")
	in.Set("db", "a", "bad")
	in.Pass(2 * time.Minute)
	in.ExpectReached("bad", "web")
	in.ExpectPinned("Deployment/web", "0")
}

// lateAdmission is a clock by which admission comes into force during the first sleep.
type lateAdmission struct{ drill.Drill }

func (c lateAdmission) Sleep(period time.Duration) {
	c.NoAdmission = false
	c.Pass(period)
}

func TestEnableInADryRunWaitsForAdmissionToStart(t *testing.T) {
	t.Parallel()
	in := drill.Empty(t)
	in.Add("Deployment/api", 1, "", "db")
	in.NoAdmission = true
	out := in.Must(switching(in, drill.DryRun, func(s *cli.Session) { s.Rotator.Clock = lateAdmission{in} }), enable(in, ""))
	in.ExpectLines(out, 1, "Deployment/api", "at once")
}

func TestEnableKeepsAListThatIsThere(t *testing.T) {
	t.Parallel()
	in := drill.Empty(t)
	in.Set("token", "t", "0")
	in.Annotate("Namespace/apps", "live-pin", "db")
	in.Add("Deployment/api", 1, "", "db", "token")
	out := in.Must(switching(in), enable(in, ""))
	in.ExpectLines(out, 1, "Nothing restarts")
	in.ExpectLines(out, 1, "secret/token", "does not list it")
	if in.Must(switching(in), enable(in, "token")); livePinOf(in) != "secret/db,secret/token" {
		t.Errorf("the namespace has %q", livePinOf(in))
	}
	in.Annotate("Namespace/apps", "live-pin", "secrets/db")
	expectSwitchError(in, switching(in), enable(in, ""), "cannot read the entry")
}

func TestEnableChangesNothingWherePinsCannotWork(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*fake.Cluster){
		"admission does not act": func(c *fake.Cluster) { c.NoAdmission = true },
		"no CRD":                 func(c *fake.Cluster) { c.NoCRD = true },
	} {
		in := drill.Empty(t)
		spoil(in.Cluster)
		in.ExpectNoWrite(func() { expectSwitchError(in, switching(in), enable(in, ""), want) })
		in.Add("Deployment/api", 1, "", "db")
		in.ExpectNoWrite(func() { in.ExpectLines(expectSwitchError(in, switching(in), enable(in, ""), want), 1, "NOT PROTECTED") })
	}
}

func TestEnableSaysWhatItCouldNotFinish(t *testing.T) {
	t.Parallel()
	expectUnfinished := func(in drill.Drill, adjust func(*cli.Session), parts ...string) {
		t.Helper()
		out, err := in.Try(adjust, enable(in, ""))
		if in.ExpectLines(out, 1, parts...); !errors.Is(err, cli.ErrUnfinished) {
			t.Fatalf("it ended in %v, after:\n%s", err, out)
		}
	}
	in := drill.Empty(t)
	in.Add("Deployment/api", 1, "", "db")
	expectUnfinished(in, func(s *cli.Session) { s.Switches = in.Cluster }, "check that keyturn-controller serves this namespace")

	in = drill.Empty(t)
	in.Add("Deployment/api", 1, "", "db")
	in.Add("Deployment/web", 1, "", "db")
	in.CloseWindow("Deployment/web")
	start := in.Now()
	expectUnfinished(in, switching(in), "warning: Deployment/web", "window")
	if in.ExpectPinned("Deployment/api", "0"); in.Now().Sub(start) > 5*time.Minute {
		t.Error("it waited for a window that opens in five days")
	}

	in = drill.Empty(t)
	in.Add("Deployment/api", 1, "", "db")
	in.Intercept = func(r fake.Request) (fault fake.Fault) {
		if r.Verb == "create" && strings.HasPrefix(r.Key.Name, "db-") {
			fault.Err = fake.ErrRefused
		}
		return fault
	}
	expectUnfinished(in, switching(in), "warning: Deployment/api", "its copy cannot be made")

	in = drill.Empty(t)
	in.Add("Deployment/api", 1, "", "db")
	in.Also(kubelet.Crashes, in.NewPods())
	expectSwitchError(in, switching(in), enable(in, ""), "Deployment/api failed")
}

func TestDisableLeavesNothing(t *testing.T) {
	t.Parallel()
	in := drill.New(t)
	in.Add("Deployment/api", 2, "", "db")
	in.Add("StatefulSet/store", 1, "keyturn.dev/live-pin: secret/db", "db", "token")
	in.Set("db", "a", "1")
	in.Pass(10 * time.Minute)
	in.ExpectNoWrite(func() {
		in.ExpectLines(in.Must(switching(in, drill.DryRun), disable(in)), 1, "Deployment/api", "no readiness probe")
	})
	t.Log("\n" + in.Must(switching(in), disable(in)))
	in.Pass(time.Hour)
	in.ExpectReady("", "db/a", "1 1 1")
	if left := append(in.IDs("Secret"), in.IDs("RotationRecord")...); strings.Join(left, " ") != "Secret/db Secret/token" || in.Pin("Deployment/api")+in.Pin("StatefulSet/store") != "" {
		in.Failf("%v are left", left)
	}
	in.ExpectNoWrite(func() { in.Must(switching(in), disable(in)) })
}

func TestDisablePutsNoReaderOnAValueThatItIsKeptFrom(t *testing.T) {
	t.Parallel()
	rotate := func(in drill.Drill) { in.Set("db", "a", "1"); in.Pass(10 * time.Minute) }
	for name, c := range map[string]struct {
		spoil func(drill.Drill)
		want  string
	}{
		"a halt":       {drill.Drill.Halt, "secret/db is halted"},
		"undo":         {func(in drill.Drill) { rotate(in); in.Must(nil, in.UndoTo(drill.DB, "")) }, "secret/db was undone"},
		"rollout undo": {func(in drill.Drill) { rotate(in); in.Undo("Deployment/api"); in.Pass(time.Minute) }, "secret/db was undone"},
		"no original":  {func(in drill.Drill) { in.Remove("Secret/db") }, "secret/db is gone"},
	} {
		t.Run(name, func(t *testing.T) {
			in := drill.New(t)
			in.Add("Deployment/api", 2, "", "db")
			c.spoil(in)
			in.ExpectNoWrite(func() { expectSwitchError(in, switching(in), disable(in), c.want) })
		})
	}
}

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	in := drill.New(t)
	in.Add("Deployment/api", 1, "", "db")
	in.Add("Deployment/web", 1, "", "db")
	web := []cluster.Key{in.Key("Deployment/web")}
	pause := func(keys []cluster.Key) drill.Command {
		return func(s cli.Session) error { return s.Pause(t.Context(), keys) }
	}
	resume := func(keys []cluster.Key) drill.Command {
		return func(s cli.Session) error { return s.Resume(t.Context(), keys) }
	}
	in.ExpectNoWrite(func() {
		expectSwitchError(in, switching(in), pause([]cluster.Key{web[0], in.Key("Deployment/wbe")}), "has no Deployment/wbe")
		in.Must(switching(in, drill.DryRun), pause(web))
	})
	in.Must(switching(in), pause(web))
	in.Must(switching(in), pause(nil))
	in.Set("db", "a", "1")
	in.Pass(time.Hour)
	in.ExpectReady("", "db/a", "0 0")
	in.ExpectLines(in.Must(switching(in), resume(nil)), 1, "Deployment/web", "a pause of its own")
	in.Pass(time.Hour)
	in.ExpectReady("", "db/a", "0 1")
	in.Must(switching(in), resume(web))
	in.Pass(time.Hour)
	in.ExpectReady("", "db/a", "1 1")
}
