package fake_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/shared/refs"
)

func newApps(t testing.TB) fake.Namespace {
	n := fake.New(t).Namespace("apps")
	n.Set("db", "password", "old")
	return n
}

// pods gives each pod as kubectl would, in the order of their names: its image, its state and its restarts.
func pods(n fake.Namespace) string {
	var all []string
	for _, id := range n.IDs("Pod") {
		pod := refs.Object(n.Get(id).Object)
		state, restarts := pod.Get("status", "phase").Text(), "0"
		for _, container := range slices.Backward(slices.Concat(pod.Get("status", "initContainerStatuses").Items(), pod.Get("status", "containerStatuses").Items())) {
			if why := container.Get("state", "waiting", "reason").Text() + container.Get("state", "terminated", "reason").Text(); why != "" {
				state = why
			}
			restarts = max(restarts, container.Get("restartCount").Text())
		}
		for _, condition := range pod.Get("status", "conditions").Items() {
			if condition.Get("type").Text() == "Ready" && condition.Get("status").Text() == "True" {
				state = "Ready"
			}
		}
		if pod.Get("metadata").Has("deletionTimestamp") {
			state = "Terminating"
		}
		image := pod.Get("spec", "containers").Items()[0].Get("image").Text()
		all = append(all, strings.TrimSuffix(strings.TrimPrefix(image, "app:")+":"+state+"+"+restarts, "+0"))
	}
	if !strings.HasSuffix(strings.Join(n.IDs("Pod"), " ")+" ", fmt.Sprint("-", len(all)-1, " ")) {
		slices.Sort(all) // Only a set's pods have names in any order.
	}
	return strings.Join(all, " ")
}

// history runs for a period, and gives each state of the pods with the second at which it began.
func history(n fake.Namespace, period time.Duration) string {
	var lines []string
	last := ""
	for second := range int(period/time.Second) + 1 {
		if n.Run(min(time.Duration(second), 1) * time.Second); pods(n) != last {
			last = pods(n)
			lines = append(lines, fmt.Sprint(second, " ", last))
		}
	}
	return strings.Join(lines, "; ")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func onImage2(app fake.App) func(fake.Start) fake.App {
	return func(start fake.Start) fake.App { return map[string]fake.App{"app:2": app}[start.Image] }
}

func TestRollouts(t *testing.T) {
	for name, c := range map[string]struct {
		kind, spec string
		app        fake.App
		want       string
	}{
		"a Deployment surges": {"Deployment", "", kubelet.Works,
			"0 1:Ready 2:ContainerCreating; 2 1:Ready 2:Running; 3 1:Terminating 2:Ready; 4 2:Ready"},
		"a slow stop holds none up": {"Deployment", "", kubelet.SlowStop(time.Minute),
			"0 1:Ready 2:ContainerCreating; 2 1:Ready 2:Running; 3 1:Terminating 2:Ready"},
		"a crash keeps the old pod": {"Deployment", "", kubelet.Crashes,
			"0 1:Ready 2:ContainerCreating; 2 1:Ready 2:Running; 4 1:Ready 2:Error; 5 1:Ready 2:Running+1; 7 1:Ready 2:Error+1"},
		"with no probe it does not": {"Deployment", "", kubelet.ExitsWithNoProbe(2 * time.Second),
			"0 1:Ready 2:ContainerCreating; 2 1:Terminating 2:Ready; 3 2:Ready; 4 2:Error; 5 2:Ready+1; 7 2:Error+1"},
		"a crash in an init container": {"Deployment", "", kubelet.Crashes.Inside(kubelet.Init),
			"0 1:Ready 2:PodInitializing; 4 1:Ready 2:Error; 5 1:Ready 2:PodInitializing+1; 7 1:Ready 2:Error+1"},
		"Recreate": {"Deployment", "strategy: {type: Recreate}", kubelet.Works,
			"0 1:Terminating; 1 2:ContainerCreating; 3 2:Running; 4 2:Ready"},
		"maxUnavailable": {"Deployment", "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", kubelet.NeverReady,
			"0 1:Ready 1:Terminating 2:ContainerCreating; 1 1:Ready 2:ContainerCreating; 2 1:Ready 2:Running"},
		"a StatefulSet": {"StatefulSet", "replicas: 2", kubelet.Works,
			"0 1:Ready 1:Terminating; 1 1:Ready 2:ContainerCreating; 3 1:Ready 2:Running; 4 1:Terminating 2:Ready; 5 2:ContainerCreating 2:Ready; 7 2:Running 2:Ready; 8 2:Ready 2:Ready"},
		"a StatefulSet that is stuck": {"StatefulSet", "replicas: 2", kubelet.NeverReady,
			"0 1:Ready 1:Terminating; 1 1:Ready 2:ContainerCreating; 3 1:Ready 2:Running"},
		"a partition": {"StatefulSet", "replicas: 2, updateStrategy: {rollingUpdate: {partition: 1}}", kubelet.Works,
			"0 1:Ready 1:Terminating; 1 1:Ready 2:ContainerCreating; 3 1:Ready 2:Running; 4 1:Ready 2:Ready"},
		"a DaemonSet": {"DaemonSet", "", kubelet.Works,
			"0 1:Terminating 1:Ready; 1 2:ContainerCreating 1:Ready; 3 2:Running 1:Ready; 4 2:Ready 1:Terminating; 5 2:Ready 2:ContainerCreating; 7 2:Ready 2:Running; 8 2:Ready 2:Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			n, id := newApps(t), c.kind+"/web"
			if n.Kubelet = onImage2(c.app); c.app.StopsIn > 0 {
				n.Kubelet = func(fake.Start) fake.App { return c.app }
			}
			n.Deploy(id, "", fake.Mount("db"))
			n.Patch(id, "spec: {"+c.spec+"}")
			n.Await(id)
			n.Ship(id, "app:2")
			expect(t, history(n, 10*time.Second), c.want)
		})
	}
}

func TestGoingBackFreesAllButAStatefulSet(t *testing.T) {
	for kind, want := range map[string]string{"Deployment": "1:Ready", "DaemonSet": "1:Ready 1:Ready", "StatefulSet": "2:Running"} {
		n, id := newApps(t), kind+"/web"
		n.Kubelet = onImage2(kubelet.NeverReady)
		n.Deploy(id, "", fake.Mount("db"))
		n.Ship(id, "app:2")
		n.Await(id)
		n.Undo(id)
		n.Run(time.Hour)
		expect(t, pods(n), want)
	}
}

func TestMishaps(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(n fake.Namespace, pod string)
		want string
	}{
		"an OOM kill": {fake.Namespace.OOMKill,
			"0 1:Ready; 1 1:OOMKilled; 2 1:Running+1; 3 1:Ready+1"},
		"an eviction": {fake.Namespace.Evict,
			"0 1:Ready; 1 1:Completed 1:ContainerCreating; 3 1:Completed 1:Running; 4 1:Completed 1:Ready"},
		"a drain": {func(n fake.Namespace, _ string) { n.Drain("") },
			"0 1:ContainerCreating 1:Terminating; 1 1:ContainerCreating; 2 1:Running; 3 1:Ready"},
		"a bad moment": {func(n fake.Namespace, pod string) { n.Unready(pod, 3*time.Second) },
			"0 1:Running; 3 1:Ready"},
		"a lost node": {func(n fake.Namespace, pod string) { n.LoseNode(pod) },
			"0 1:Running"},
		"a lost node that is drained": {func(n fake.Namespace, pod string) {
			n.LoseNode(pod)
			n.Drain("web")
		},
			"0 1:ContainerCreating 1:Terminating; 2 1:Running 1:Terminating; 3 1:Ready 1:Terminating"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newApps(t)
			n.Deploy("Deployment/web", "", fake.Mount("db"))
			c.do(n, n.PodNames("web")[0])
			expect(t, history(n, time.Minute), c.want)
			if !n.Next().IsZero() {
				t.Errorf("something is still due, at %s", n.Next())
			}
		})
	}
}

func TestRunningPodsFeelAnOutageAndRecover(t *testing.T) {
	for _, app := range []fake.App{kubelet.Crashes, kubelet.NeverReady, kubelet.KilledByLiveness(time.Second, 143)} {
		n := newApps(t)
		n.Deploy("Deployment/web", "", fake.Mount("db"))
		n.Kubelet = func(fake.Start) fake.App { return app }
		if n.Run(2 * time.Minute); len(n.Running("web")) != 0 {
			t.Errorf("%+v: in the outage the pods are %s", app, pods(n))
		}
		n.Kubelet = nil
		if n.Run(5 * time.Minute); len(n.Running("web")) != 1 {
			t.Errorf("%+v: after the outage the pods are %s", app, pods(n))
		}
	}
}

func TestEachStartReadsItsValuesAgain(t *testing.T) {
	n := newApps(t)
	n.Kubelet = func(start fake.Start) fake.App {
		return map[string]fake.App{"old": kubelet.Crashes}[start.Values["db/password"]]
	}
	n.Deploy("Deployment/web", "", fake.Env("db", "password"))
	n.Run(time.Hour)
	n.Set("db", "password", "new")
	n.Run(6 * time.Minute)
	n.Set("db", "password", "newer")
	n.Restart(n.Running("web")[0].Pod.Name)
	expect(t, n.Started("web", "db/password"), "old new newer")
}

func TestAMissingKey(t *testing.T) {
	for reads, want := range map[string][2]string{
		fake.Env("db", "user") + ", " + fake.Mount("db"): {"1:CreateContainerConfigError", "1:CreateContainerConfigError"},
		fake.Mount("db", "user"):                         {"1:ContainerCreating", "1:Ready+1"},
	} {
		n := newApps(t)
		n.Deploy("StatefulSet/web", "", reads)
		expect(t, pods(n), want[0])
		n.Set("db", "user", "app")
		n.Run(time.Minute)
		expect(t, pods(n), "1:Ready")
		n.Remove("Secret/db")
		n.Restart("web-0")
		expect(t, pods(n), want[1])
	}
}

// BenchmarkRollout rolls Deployments one after another, so its time for each should not grow with their number.
func BenchmarkRollout(b *testing.B) {
	for _, size := range []int{20, 2000} {
		for name, ask := range map[string]func(fake.Start) fake.App{"nil": nil, "asked": func(fake.Start) fake.App { return kubelet.Works }} {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				n := newApps(b)
				for i := range size {
					n.Deploy(fmt.Sprint("Deployment/app", i), "", fake.Mount("db"))
				}
				n.Kubelet = ask
				for i := 0; b.Loop(); i++ {
					id := fmt.Sprint("Deployment/app", i%size)
					n.Redeploy(id)
					n.Await(id)
				}
			})
		}
	}
}
