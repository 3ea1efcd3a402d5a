package cli_test

import (
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/drill"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/cluster/decide/schedule"
	"keyturn.dev/keyturn/internal/cluster/explain/retire"
	"keyturn.dev/keyturn/internal/cluster/observe/kube"
	"keyturn.dev/keyturn/internal/cluster/run/cli"
)

// proof is how long a reader must stay Ready.
var proof = schedule.DefaultPolicy.Soak + schedule.DefaultPolicy.Watch

// keepCurrent is for tests of who holds what, whatever is known of the values.
var keepCurrent = cli.Retirement{Claim: retire.Claim{KeepCurrent: true}}

func withoutRight(request string) func(fake.Request) fake.Fault {
	return func(r fake.Request) (fault fake.Fault) {
		if r.String() == request {
			fault.Err = &kube.MissingRight{Right: kube.Right{Verb: r.Verb}, Namespace: "apps"}
		}
		return fault
	}
}

func TestWaitIsAGateForEachKindOfReader(t *testing.T) {
	const web = "Deployment/web"
	sync := func(term terminal) { term.Sync(nil) }
	for name, c := range map[string]struct {
		annotations, volumes string
		move                 func(terminal)
	}{
		"a follower":            {"keyturn.dev/follow: db", fake.Mount("db"), sync},
		"one that uses the API": {"keyturn.dev/follow: db", "", sync},
		"a live pin":            {"keyturn.dev/live-pin: db", fake.Mount("db", "a"), sync},
		"an unmanaged reader":   {"", fake.Mount("db"), func(term terminal) { term.Redeploy(web) }},
		"a rendered copy": {"", fake.Mount("db-aaaaaaaaaa"), func(term terminal) {
			term.AddCopy("db-bbbbbbbbbb", "a", "1")
			term.Deploy(web, "", fake.Mount("db-bbbbbbbbbb"))
		}},
	} {
		for _, gap := range []time.Duration{0, time.Minute} {
			t.Run(name+" "+gap.String(), func(t *testing.T) {
				term := fleet(t, 0)
				term.AddCopy("db-aaaaaaaaaa", "a", "0")
				term.Deploy(web, c.annotations, c.volumes)
				term.Sync(nil)
				term.Sleep(gap)
				term.ExpectLines(term.ExpectWait(false, 0), 0, "remains")
				term.Set("db", "a", "1")
				term.Sleep(gap)
				term.ExpectLines(term.ExpectWait(false, 0), 1, "Pod/web-", "remains")
				term.Restart(term.Running("web")[0].Pod.Name)
				term.ExpectWait(false, 0)
				c.move(term)
				term.Await(web)
				if term.Sleep(gap); strings.Contains(c.annotations, "live-pin") {
					term.ExpectLines(term.ExpectWait(false, 0), 1, "if its roll fails, it is rolled back")
				} else {
					term.ExpectLines(term.ExpectWait(false, 0), 1, web, "unproved", "is watched until")
				}
				term.Sleep(proof + time.Second)
				term.ExpectWait(true, 0)
			})
		}
	}
}

func TestWaitCountsJobsAndTerminatingPodsAndWhatItCannotKnow(t *testing.T) {
	term := fleet(t, 0)
	term.Set("db", "a", "0", "b", "0")
	term.Sleep(time.Second)
	term.Apply("{kind: Pod, metadata: {name: going, finalizers: [example.com/slow]}, spec: {volumes: [" + fake.Mount("db") + "]}}")
	term.Apply("{kind: Pod, metadata: {name: other-key}, spec: {volumes: [" + fake.Mount("db", "a") + "]}}")
	term.Sleep(time.Second)
	term.Remove("Pod/going")
	term.Set("db", "a", "0")
	out := term.ExpectWait(false, 0)
	term.ExpectLines(out, 1, "Pod/going", "removing a key", "terminating")
	term.ExpectLines(out, 0, "Pod/other-key", "remains")
	term.Patch("Pod/going", "metadata: {finalizers: null}")
	term.Sleep(2 * proof)

	term.Apply("{kind: Job, metadata: {name: once}, spec: {suspend: true, template: {spec: {volumes: [" + fake.Mount("db-aaaaaaaaaa") + "]}}}}")
	term.ExpectLines(term.ExpectWaitFor(true, nil, keepCurrent), 1, "Job/once", "dormant", "gone or cannot be read")
	term.Patch("Job/once", "spec: {suspend: false}")
	term.ExpectLines(term.ExpectWaitFor(false, nil, keepCurrent), 1, "Job/once", "remains")
	term.Remove("Job/once")

	term.Intercept = withoutRight("list Pod/")
	term.ExpectLines(term.ExpectWait(false, 0), 1, "unknown", "missing the right to list")
}

func TestWaitWaitsForARollout(t *testing.T) {
	term := fleet(t, 1)
	term.Set("db", "a", "1")
	ready := term.Now().Add(5 * time.Minute)
	term.Also(kubelet.SlowStart(5*time.Minute), drill.Holding("db/a", "1"))
	term.Pass(10 * time.Second)
	for _, c := range []struct {
		timeout time.Duration
		want    bool
	}{{time.Minute, false}, {time.Hour, true}} {
		term.Must(nil, func(s cli.Session) error {
			gone, err := s.Wait(t.Context(), cli.Retirement{Object: drill.DB, Timeout: c.timeout}, cli.JSON)
			if gone != c.want || term.Now().After(ready.Add(time.Minute+proof)) {
				t.Errorf("with a timeout of %s it says %v at %s", c.timeout, gone, term.Now())
			}
			return err
		})
	}
}

func TestWaitCountsAPodThatStartedOnAValueThatKeyturnNeverSaw(t *testing.T) {
	term := oneReader(t, "keyturn.dev/follow: db", "a", fresh)
	term.write("db", "a", leaked)
	term.later(func() { term.Redeploy("Deployment/web") })
	term.write("db", "a", fresh)
	term.ExpectLines(term.ExpectWait(false, 0), 1, "Pod/web-", "remains")
}

func TestWaitPassesAFollowerAfterAWriteThatChangedNothingForIt(t *testing.T) {
	term := fleet(t, 0)
	term.write("db", "a", fresh, "b", "0")
	term.later(func() { term.Deploy("Deployment/web", "keyturn.dev/follow: db", fake.Mount("db", "a")) }, func() { term.Sync(nil) })
	term.write("db", "a", fresh, "b", "1")
	term.Sleep(proof)
	term.ExpectWaitFor(true, nil, keepCurrent)
}

func TestWaitCountsAnOldPodThatReadsAKeyThatTheTemplateDoesNot(t *testing.T) {
	term := fleet(t, 0)
	term.write("db", "a", leaked, "b", "0")
	deploy := func(keys ...string) {
		term.later(func() { term.Deploy("Deployment/web", "keyturn.dev/follow: db", fake.Mount("db", keys...)) }, func() { term.Sync(nil) })
	}
	deploy("a", "b")
	term.Kubelet = func(s fake.Start) fake.App {
		return map[bool]fake.App{true: kubelet.NoImage}[s.Values["db/a"] == ""]
	}
	deploy("b")
	term.write("db", "a", fresh, "b", "0")
	term.ExpectLines(term.ExpectWait(false, 0), 1, "Pod/"+term.Running("web")[0].Pod.Name, "remains")
}

func TestWaitCountsAPodThatReadsARemovedKeyByName(t *testing.T) {
	term := fleet(t, 0)
	term.write("db", "old", leaked, "new", fresh)
	term.later(func() { term.Deploy("Deployment/web", "", fake.Mount("db", "old")) })
	term.write("db", "new", fresh)
	term.ExpectLines(term.ExpectWait(false, 0), 1, "Pod/web-", "no longer has")
}

func TestWaitSaysWhenACopyWasRenamed(t *testing.T) {
	term := fleet(t, 0)
	term.Annotate("Secret/db", "current", "renamed-aaaaaaaaaa")
	term.ExpectLines(term.ExpectWait(false, 0), 1, "unknown", "nameSuffix")
}

func TestWaitSaysWhenItCanEnd(t *testing.T) {
	const web = "Deployment/web"
	term := fleet(t, 0)
	term.Deploy(web, "keyturn.dev/follow: db", fake.Mount("db"))
	term.Sync(nil)
	term.Set("db", "a", "1")
	term.Sleep(time.Minute)
	term.Sync(nil)
	term.Await(web)
	out := term.ExpectWait(true, time.Hour)
	_, rest, _ := strings.Cut(out, "waiting for "+web+" to stay Ready on the current value, until ")
	stamp, _, _ := strings.Cut(rest, " at the earliest")
	end, err := time.Parse(time.RFC3339, stamp)
	if late := term.Now().Sub(end); err != nil || late < 0 || late > 10*time.Second {
		t.Errorf("wait ended at %s, and printed:\n%s", term.Now(), out)
	}
}
