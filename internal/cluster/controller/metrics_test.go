package controller

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/testkit"
)

func TestAReplicaIsTheLeaderOnceItHasStartedWork(t *testing.T) {
	r := newRig(t, func(*Options) {})
	if !r.hasMetric("keyturn_leader 0") {
		t.Error("a replica on standby does not say so")
	}
	tried := make(chan struct{})
	close(tried)
	if r.lead(t.Context(), tried); !r.hasMetric("keyturn_leader 1") {
		t.Error("the leader does not say so")
	}
}

func TestRotationsAreCountedFromZeroWhileThereAreFollowers(t *testing.T) {
	r := newRig(t, func(*Options) {})
	expect := func(when string, want bool) {
		t.Helper()
		r.turn(r.rolls.loop, "apps")
		for _, outcome := range []string{"completed", "failed", "halted", "rolled_back"} {
			if got := r.hasMetric(`keyturn_rotations_total{namespace="apps",outcome="` + outcome + `"} 0`); got != want {
				t.Errorf("%s, whether %s is counted: got %t, want %t", when, outcome, got, want)
			}
		}
	}
	expect("with no follower yet", false)
	follower(r.Namespace, "Deployment/web")
	expect("with a follower", true)
	r.Remove("Deployment/web")
	expect("once it is gone", false)
}

func TestTwoSecretsThatFailTogetherAreOneHaltAndOneProblem(t *testing.T) {
	for _, annotation := range []string{"follow", "live-pin"} {
		r := newRig(t, func(*Options) {})
		setBoth := func(value string) {
			r.Set("api", "a", value)
			r.Set("db", "a", value)
		}
		work := func(turns int) {
			for range turns {
				r.turn(r.rolls.loop, "apps")
				r.Sleep(10 * time.Second)
			}
		}
		r.Kubelet = func(start fake.Start) fake.App {
			return map[string]fake.App{"bad": kubelet.Crashes}[start.Values["db/a"]]
		}
		setBoth("0")
		r.Deploy("Deployment/web", "keyturn.dev/"+annotation+": '*'", fake.Mount("api")+","+fake.Mount("db"))
		work(6)
		setBoth("bad")
		work(2)
		r.turn(r.sweeps.loop, "apps")
		for sample, want := range map[string]bool{
			`keyturn_halted_rotations{namespace="apps",object="secret/api",workload="Deployment/web"} 1`: true,
			`keyturn_halted_rotations{namespace="apps",object="secret/db",workload="Deployment/web"} 1`:  false,
			`keyturn_problems{namespace="apps",reason="Halted"} 1`:                                       true,
			`keyturn_problems{namespace="apps",reason="StalePods"} 1`:                                    false,
		} {
			if r.hasMetric(sample) != want {
				t.Errorf("with %s, whether there is %s: want %v", annotation, sample, want)
			}
		}
	}
}

func TestTheHelpAndTheDocsNameTheUncountedProblems(t *testing.T) {
	row := regexp.MustCompile("(?m)^\\| `keyturn_problems` .*").FindString(testkit.Read(t, "../../../docs/monitoring.md"))
	for _, reason := range uncounted {
		if !strings.Contains(row, string(reason)) || !strings.Contains(problems.String(), string(reason)) {
			t.Errorf("%s is not in both\n%s\n%s", reason, row, problems)
		}
	}
}

func TestTheHelpOfWarnAfterNamesEachProblemThatItCovers(t *testing.T) {
	var brief []string
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(testkit.Read(t, "../problem.go"), -1) {
		if cluster.Reason(match[1]).IsOftenBrief() {
			brief = append(brief, match[1])
		}
	}
	slices.Sort(brief)
	if want := ": " + strings.Join(brief, ", "); !strings.HasSuffix(WarnAfterUsage, want) {
		t.Errorf("the help is %q, and should end in %q", WarnAfterUsage, want)
	}
}
