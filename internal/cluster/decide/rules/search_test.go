package rules_test

import (
	"cmp"
	"encoding/binary"
	"flag"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/decide/rules"
	"keyturn.dev/keyturn/internal/shared/copies"
)

var (
	depth = flag.Int("events", 1, "how many events to combine in every order")
	walks = flag.Int("walks", 60, "how many random orders of six events to take")
	seed  = flag.Uint64("seed", 1, "the seed of those")
)

// stories are too long for every order to reach, and too rare for a random one.
var stories = [][]string{
	{"BAD PASSWORD", "a's WINDOW", "BAD KEY", "a's WINDOW"},
	{"a MAY NOT GO BACK", "BAD PASSWORD", "a's REPLICAS"},
	{"GOOD PASSWORD", "a's IMAGE", "DELETE a"},
	{"DELETE a", "BAD PASSWORD", "CREATE a"},
	{"GOOD PASSWORD", "c's IMAGE", "CREATE a"},
	{"GOOD PASSWORD", "CRASH BEFORE THE PATCH", "a's WINDOW", "GOOD PASSWORD"},
	{"A CHECK", "GOOD PASSWORD", "OLD PASSWORDS OFF", "OUTAGE"},
	{"OUTAGE", "NO OVERLAP", "BAD PASSWORD"},
	{"GOOD PASSWORD", "A CHECK", "UNDO", "REVOKE THE FIRST PASSWORD"},
	{"BAD PASSWORD", "GOOD KEY", "DEPLOY a", "GOOD PASSWORD"},
	{"A CHECK", "c IS THE SERVER", "GOOD PASSWORD"},
	{"GOOD PASSWORD", "DEPLOY a", "ROLLOUT UNDO OF a"},
	{"a's REPLICAS", "GOOD PASSWORD", "THE FIRST PASSWORD AGAIN"},
	{"GOOD PASSWORD", "a's PAUSE", "UNDO", "BAD PASSWORD"},
	{"PASSWORD THAT CRASHES IN THE WATCH", "THE FIRST PASSWORD AGAIN", "a's IMAGE", "a's REPLICAS"},
}

func TestEveryOrderWithinAStory(t *testing.T) {
	for _, story := range stories {
		newSearch(t).explore(len(story), func(toCome int) []event {
			i := slices.IndexFunc(events, func(e event) bool { return e.name == story[len(story)-toCome] })
			return events[i : i+1]
		})
	}
}

func TestEveryOrder(t *testing.T) {
	t.Logf("%d states from every order of %d events", newSearch(t).explore(*depth, func(int) []event { return events }), *depth)
}

// explore returns how many states it has checked. Those with more events to come go first, so that a trail is among the shortest.
func (s *search) explore(depth int, choices func(toCome int) []event) int {
	seen := map[uint64]bool{}
	for queue := []visit{{world: newWorld(depth, &short)}}; len(queue) > 0 && !s.isOver(); queue = queue[1:] {
		for _, v := range queue[0].next(choices) {
			if id := v.id(); !seen[id] {
				if seen[id] = true; s.holds(v) {
					queue = append(queue, v)
				}
			}
		}
		queue[0] = visit{}
	}
	return len(seen)
}

// Every other walk has the real timing.
func TestRandomOrders(t *testing.T) {
	random, states := rand.New(rand.NewPCG(*seed, 1)), 0
	timings, searches := []*rules.Timing{&short, &rules.DefaultTiming}, []*search{newSearch(t), newSearch(t)}
	for walk := range *walks {
		s := searches[walk%2]
		for v := (visit{world: newWorld(6, timings[walk%2])}); !s.isOver() && s.holds(v) && v.events > 0; states++ {
			next := v.steps()
			if len(next) == 0 || random.IntN(6) == 0 {
				next = []visit{v.after(events[random.IntN(len(events))])}
			}
			v = next[random.IntN(len(next))]
		}
	}
	t.Logf("%d states from %d random orders", states, *walks)
}

type trail struct {
	before *trail
	name   string
}

func (t *trail) String() string {
	var steps []string
	for ; t != nil; t = t.before {
		steps = append(steps, t.name)
	}
	slices.Reverse(steps)
	return strings.Join(steps, ", ")
}

type visit struct {
	world
	trail  *trail
	broken string
}

func (v visit) after(e event) visit {
	after := visit{world: v.world, trail: &trail{v.trail, e.name}}
	e.do(&after.world)
	after.events--
	return after
}

// steps returns each world that keyturn, a workload or the clock can lead to. keyturn is quicker than
// any timer, and so is a pod that is neither slow nor stuck.
func (v visit) steps() (all []visit) {
	here := v.id()
	then := func(name string, do func(*visit)) {
		after := visit{world: v.world, trail: &trail{v.trail, name}}
		if do(&after); after.id() != here || after.broken != "" {
			all = append(all, after)
		}
	}
	then("sync", func(v *visit) { v.broken, _ = v.sync() })
	for i, name := range []string{"a starts", "b starts", "c starts"} {
		if !v.workloads[i].started {
			then(name, func(v *visit) { v.start(i) })
		}
	}
	if v.hasCheck {
		then("check", func(v *visit) { v.runCheck() })
	}
	if len(all) == 0 {
		then("time", func(v *visit) { v.passTime() })
	}
	return all
}

func (v visit) next(choices func(toCome int) []event) []visit {
	all := v.steps()
	if v.events > 0 {
		for _, e := range choices(v.events) {
			all = append(all, v.after(e))
		}
	}
	return all
}

type search struct {
	t *testing.T
	// fine has the states from which the world is known to end well: with its faults, and without.
	fine  map[bool]map[uint64]bool
	found map[string]bool
}

func newSearch(t *testing.T) *search {
	return &search{t: t, fine: map[bool]map[uint64]bool{true: {}, false: {}}, found: map[string]bool{}}
}

func (s *search) isOver() bool {
	return s.t.Failed() && flag.Lookup("test.failfast").Value.String() == "true"
}

func (s *search) holds(v visit) bool {
	broken := cmp.Or(v.broken, s.runOn(v.world, true), s.runOn(v.world, false))
	if kind, _, _ := strings.Cut(broken, "\n"); broken != "" && !s.found[kind] {
		s.found[kind] = true
		s.t.Errorf("after %s:\n%s", v.trail, broken)
	}
	return broken == ""
}

// Readers that stay down go round their versions, each by a clock of its own, so the world may take very long to repeat
// itself. After this many steps, some days, their second half is taken for what repeats.
const longestRun = 5000

// runOn lets the world run with no more events until it repeats itself, and checks the states that repeat.
func (s *search) runOn(w world, faultsLast bool) string {
	w.events, w.hadFault, w.gotBad = 0, w.hadFault || faultsLast, [3]int8{}
	for i := range w.workloads {
		if load := &w.workloads[i]; !faultsLast {
			w.outage, load.broken, load.waits, load.paused, load.empty, load.stuck = false, false, false, false, false, false
		}
	}
	w.recover()
	since, at, states, lastRoll, lastTime := w, map[uint64]int{}, []world{}, -1, 0
	for id := w.id(); !s.fine[faultsLast][id]; id = w.id() {
		start, repeats := at[id]
		if len(states) == longestRun {
			start, repeats = longestRun/2, true
		}
		if repeats && (lastRoll >= start || lastTime < start) {
			return "6: rolls do not come to rest\n" + describe(states[start:])
		}
		if repeats {
			for _, end := range states[start:] {
				broken := end.leftBehind()
				if !faultsLast {
					broken = end.wrongEnd(&since)
				}
				if broken != "" {
					return broken + "\n" + describe(states[start:])
				}
			}
			break
		}
		at[id], states = len(states), append(states, w)
		broken, disturbed := w.sync()
		if broken != "" {
			return broken + "\n" + describe(append(states, w))
		}
		if disturbed {
			lastRoll = len(states) - 1
		}
		for i := range w.workloads {
			w.start(i)
		}
		w.runCheck()
		if w.gotBad = [3]int8{}; w.id() == id {
			w.passTime()
			lastTime = len(states) - 1
		}
	}
	for id := range at {
		s.fine[faultsLast][id] = true
	}
	return ""
}

// describe shows how the world went on by itself.
func describe(states []world) string {
	var text strings.Builder
	const shown = 40
	for _, w := range states[:min(len(states), shown)] {
		fmt.Fprintf(&text, "%v current %v", w.now.Sub(epoch).Round(time.Second), w.current)
		for i, load := range w.workloads {
			fmt.Fprintf(&text, " | %s %v %s %s", names[i], load.pins, w.reading(i).State, w.state.Readers[names[i]].Move.Phase)
		}
		for _, h := range w.state.Halts {
			fmt.Fprintf(&text, " | halt %v by %s, %d failures, lasted %d, outage %t, stuck %t", h.Suspects, h.By, h.Failures, h.Lasted, h.IsOutage, h.IsStuck)
		}
		text.WriteString("\n")
	}
	return text.String()
}

var hashSeed = maphash.MakeSeed()

// id is the same for two worlds that can only go on alike. A time counts by its age, up to the last that matters.
func (w *world) id() uint64 {
	b := make([]byte, 0, 512)
	number := func(n int) { b = binary.AppendVarint(b, int64(n)) }
	some := func(all ...values) {
		for _, v := range all {
			b = append(b, byte(v[0]), byte(v[1]), byte(v[2]))
		}
	}
	pins := func(all ...copies.Pins) {
		number(len(all))
		for _, p := range all {
			some(valuesOf(p))
		}
	}
	texts := func(all ...string) {
		for _, text := range all {
			b = append(append(b, text...), 0)
		}
		number(len(all))
	}
	flags := func(all ...bool) {
		n := 0
		for _, is := range all {
			if n *= 2; is {
				n++
			}
		}
		number(n)
	}
	age := func(at time.Time, matters time.Duration) {
		number(int(min(w.now.Sub(at), matters).Round(time.Second) / time.Second))
	}
	some(w.current, values{w.revoked, w.offBelow, w.undone}, values{value(w.gotBad[0]), value(w.gotBad[1]), value(w.gotBad[2])})
	some(values{w.verdict.of, w.foundEnded})
	flags(w.hasCheck, w.noOverlap, w.verdict.onNew, w.verdict.onOld)
	some(w.written...)
	number(w.events)
	flags(w.isFresh[0] && w.mayDeploy(), w.isFresh[1] && w.mayDeploy(), w.outage, w.hadFault, w.hadWait, w.wasForced, len(w.requests.Retry) > 0)
	texts(w.requests.Undo[secrets[0]])
	for _, name := range secrets {
		o := w.state.Objects[name]
		texts(o.Current)
		texts(o.Unproved...)
		texts(o.Passed...)
	}
	for i, load := range w.workloads {
		p := w.state.Readers[names[i]]
		m := p.Move
		some(load.pins, load.oldPods)
		flags(load.deployed, load.isNew, m.IsDeploy, load.started, load.aged, load.broken, load.gone, load.waits, load.paused, load.empty, load.slow, load.stuck, load.wasSetBack, load.order < 0, load.onFailure == rules.GoBack, m.IsTry, m.IsOutdated, m.Served)
		if i == 0 && w.events > 0 {
			some(load.left)
		}
		if age(load.startedAt, w.timing.Watch+time.Second); m.Phase == rules.Watched {
			age(m.Until, 0)
		}
		pins(p.Pins, m.From, m.To)
		texts(string(m.Phase), string(m.Was))
		if texts(p.Tried...); len(p.Tried) > 0 {
			age(p.Rested, w.timing.Recent)
		}
		for _, left := range p.Left {
			pins(left.Pins)
			age(left.At, w.timing.Recent)
		}
		for _, name := range p.Undone {
			texts(name.Name)
		}
	}
	for _, h := range w.state.Halts {
		for _, s := range h.Suspects {
			texts(s.Version)
			texts(s.Keys...)
		}
		texts(h.By)
		number(h.Failures)
		pins(h.Tried...)
		number(h.Lasted)
		flags(h.IsOutage, h.IsStuck, h.Unwell.IsZero(), h.Gone.IsZero(), w.workloads[slices.Index(names[:], h.By)].startedAt.After(h.At))
		age(h.At, slices.Max(w.timing.Retries))
		age(h.Unwell, w.timing.HandOver)
		age(h.Gone, w.timing.Memory)
	}
	return maphash.Bytes(hashSeed, b)
}
