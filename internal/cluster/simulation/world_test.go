package simulation_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Each namespace live-pins two Secrets, and only follows a third, which is never bad.
const (
	db, api, followed = "db", "api", "conf"
	key               = "value"
	// A value that starts with bad crashes a pod, and one that starts with late
	// does so from lateBy after the first pod got it.
	bad, late = "bad", "bad-late"
	lateBy    = 10 * time.Second

	rotated = "rotations"
)

var pinned = []string{db, api}

func isBad(value string) bool       { return strings.HasPrefix(value, bad) }
func secret(name string) marks.Name { return marks.Name{Kind: refs.Secret, Name: name} }

// world is a cluster, the keyturn that serves it, and what the rules remember.
type world struct {
	*fake.Cluster
	t      *testing.T
	random *rand.Rand
	broken sabotage
	spaces []*space
	// rotationsLeft is how many more the run makes.
	rotationsLeft int

	controller *fake.Syncer
	cache      *cache
	faults     faults
	// firstGot is when a pod first started on each late value.
	firstGot map[string]time.Time

	steps     []string
	counts    map[string]int
	violation *violation
}

type space struct {
	fake.Namespace
	workloads []*workload
	// written has the values of each Secret, the current one last.
	written map[string][]string
	paused  bool
	// triedBy has the workload that is the first stage of each bad value.
	triedBy map[string]*workload
	// writtenInSync means that a Secret has changed since the controller began its sync.
	writtenInSync bool
	// forfeited are the copies that gc was told to delete despite history.
	forfeited map[marks.Name]bool
}

type workload struct {
	id, name string
	reads    []string
	paused   bool
	// undone has the Secrets whose pins a user has set back, and excused the
	// forfeited copies that this has named.
	undone  map[string]bool
	excused map[marks.Name]bool
	// unguarded means that it came onto a bad value where keyturn could not see it fail, or had no way back.
	unguarded bool
	order     int
	// undoneAt has what each Secret held at its last undo.
	undoneAt map[string]string
	// moves counts its rolls to each set of values since a user last asked for any.
	moves map[string]int
	// owed is how many rolls the followed Secret may still ask for.
	owed int
}

func newWorld(t *testing.T, seed uint64, broken sabotage) *world {
	cryptotest.SetGlobalRandom(t, seed) // for salts, and the names of copies
	w := &world{Cluster: fake.New(t), t: t, random: rand.New(rand.NewPCG(seed, 0)), broken: broken, firstGot: map[string]time.Time{}, counts: map[string]int{}}
	w.Kubelet, w.Intercept = w.kubelet, w.intercept
	w.controller = w.NewSyncer()
	w.controller.Ops = w.newOps()
	w.cache = &cache{Reader: w.Cluster, world: w}
	w.controller.Reader = w.cache
	w.controller.Roll.Debounce, w.controller.Roll.MaxInFlight = pick(w, 0, 2*time.Second), pick(w, 1, 2, 5)
	w.log("debounce %s, at most %d in flight", w.controller.Roll.Debounce, w.controller.Roll.MaxInFlight)
	for i, size := range []int{4, 2} {
		w.spaces = append(w.spaces, w.newSpace(fmt.Sprint("ns", i), size))
	}
	w.run(time.Minute)
	w.Written = w.checkWrite
	w.changeFaults()
	return w
}

func (w *world) newSpace(name string, size int) *space {
	s := &space{Namespace: w.Namespace(name), written: map[string][]string{}, triedBy: map[string]*workload{}, forfeited: map[marks.Name]bool{}}
	s.Annotate("Namespace/"+name, "live-pin", strings.Join(pinned, ","))
	s.Annotate("Namespace/"+name, "follow", followed)
	for _, name := range []string{db, api, followed} {
		s.written[name] = []string{name + "0"}
		s.Set(name, key, name+"0")
	}
	for i := range size {
		l := &workload{name: fmt.Sprint("w", i), undone: map[string]bool{}, undoneAt: map[string]string{}, excused: map[marks.Name]bool{}, moves: map[string]int{}}
		l.id = pick(w, "Deployment/", "Deployment/", "StatefulSet/", "DaemonSet/") + l.name
		l.reads = pick(w, []string{db}, []string{db}, []string{db, api}, []string{db, followed}, []string{db, api, followed}, []string{api})
		var volumes []string
		for _, name := range l.reads {
			volumes = append(volumes, fake.Mount(name))
		}
		// No two state the same order, so each first stage is one workload.
		order := ""
		if w.chance(0.15) {
			l.order = 2*i - 1
			order = fmt.Sprintf("keyturn.dev/order: '%d'", l.order)
		}
		s.Deploy(l.id, order, strings.Join(volumes, ","))
		s.workloads = append(s.workloads, l)
		w.log("%s/%s reads %v %s", name, l.id, l.reads, order)
	}
	return s
}

func (w *world) kubelet(start fake.Start) fake.PodState {
	state := fake.Ready
	for _, value := range start.Values {
		if strings.HasPrefix(value, late) && w.firstGot[value].IsZero() {
			w.firstGot[value] = w.Now()
		}
		if isBad(value) && !w.Now().Before(w.firstGot[value].Add(lateBy)) {
			state = fake.Crashing
		}
	}
	return state
}

func (s *space) current(name string) string { return s.written[name][len(s.written[name])-1] }

func (s *space) hasBadValue() bool {
	return slices.ContainsFunc(pinned, func(name string) bool { return isBad(s.current(name)) })
}

// record returns a workload as it is now, and its pods.
func (s *space) record(l *workload) (record *cluster.Workload, pods []*cluster.Pod) {
	inv := s.Peek()
	record = inv.Workloads[s.Get(l.id).GetUID()]
	for _, pod := range inv.SortedPods() {
		if inv.Top(pod.Identity).UID == record.UID {
			pods = append(pods, pod)
		}
	}
	return record, pods
}

// values returns what pins give pods, by Secret. A copy that is gone gives "".
func (s *space) values(m cluster.Marks) map[string]string {
	values := map[string]string{}
	for original := range m.Pins {
		name, _ := m.Pins.Copy(original)
		values[original.Name] = string(s.Data("Secret/" + name.Name)[key])
	}
	return values
}

func (s *space) isOnBadValue(l *workload) bool {
	record, _ := s.record(l)
	return hasBad(s.values(record.Template.Marks))
}

func hasBad(values map[string]string) bool { return isBad(values[db]) || isBad(values[api]) }

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) log(format string, args ...any) {
	if w.violation == nil {
		w.steps = append(w.steps, fmt.Sprintf("%10s  ", w.Now().Sub(fake.Epoch))+fmt.Sprintf(format, args...))
	}
}
