// Package pinned puts a namespace's live-pinned workloads before package rules: what they
// read, how their pods stand, and when they may move. It then says what to store and to
// patch, and how each stands. It makes no request of its own and reads no clock.
package pinned

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/decide/rules"
	"keyturn.dev/keyturn/internal/cluster/decide/schedule"
	"keyturn.dev/keyturn/internal/cluster/observe/follow"
	"keyturn.dev/keyturn/internal/cluster/observe/health"
	"keyturn.dev/keyturn/internal/cluster/store/record"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Facts is what a Plan goes by.
type Facts struct {
	Inventory *cluster.Inventory
	Stored    record.Record
	// Catalog has all that Originals and StaleCopies name.
	Catalog *Catalog
	Policy  schedule.Policy
	// Tests are the CronJobs that test values, and RefusedJobs says why some of their Jobs could not be created.
	Tests       []*follow.Test
	RefusedJobs map[string]string
	// LeftOut are the workloads whose values another controller rolls out.
	LeftOut []string
	Asker
	// IsRefused reports whether the copy of a version was refused too lately to ask again.
	IsRefused func(Version) bool
	Now       time.Time
}

// Asker fetches the facts that take a request each, once a decision turns out to hang on them.
type Asker interface {
	// Admits reports whether admission serves a workload's namespace and kind.
	Admits(*follow.Follower) (bool, error)
	// MountsAnySecret reports whether its ServiceAccount lets pods mount Secrets that it does not list.
	MountsAnySecret(*follow.Follower) (bool, error)
	// Untrusted says why clients of a published CA would refuse a server, or returns "".
	Untrusted(marks.Name) string
}

// Plan is the decision for one namespace. Add each workload, then Gate each, and then Decide.
type Plan struct {
	Facts
	readers []*Reader
	byName  map[string]*Reader
	objects map[marks.Name]rules.Object
	// untrusted has Asker's answers.
	untrusted map[marks.Name]string
	restless  []marks.Name
	fresh     map[marks.Name]record.Fresh
	// ahead has the workload with no pin that a rules.Object's Ahead stands for, and firsts those that are first with its values.
	ahead     map[marks.Name]string
	firsts    map[marks.Name][]*Reader
	revisions func(types.UID) []*cluster.Workload
	// lastPodUnbound means that admission passed over the namespace's newest pod with pins.
	lastPodUnbound, hidesRollouts bool

	tests   []*test
	bars    map[marks.Name][]bar
	checked []checkedKeys
	// leftToChecks describes the changes that would have been halted, had no check covered them.
	leftToChecks map[marks.Name]string
	// ended and accepted are the record's next.
	ended           map[marks.Name][]string
	accepted        map[marks.Name]string
	overlapProblems []cluster.Problem
	highest         *int
	recheck         time.Time

	decision rules.Decision
	// next is the record to store, so far.
	next record.Record
	// lastRoll has the place in its History of each workload's last roll.
	lastRoll     map[string]int
	queuedBehind int
}

// NewPlan starts one for the workloads that Concerns is true of.
func NewPlan(facts Facts, followers []*follow.Follower) *Plan {
	p := &Plan{
		Facts: facts, byName: map[string]*Reader{}, objects: map[marks.Name]rules.Object{}, untrusted: map[marks.Name]string{}, ahead: map[marks.Name]string{},
		revisions: revisionsOnce(facts.Inventory), lastPodUnbound: lastPodUnbound(facts.Inventory), hidesRollouts: facts.Inventory.HidesRollouts(),
	}
	known := map[marks.Name][]string{}
	for _, f := range followers {
		for object, suffix := range f.Template.Pins {
			if !slices.Contains(known[object], suffix) {
				known[object] = append(known[object], suffix)
			}
		}
	}
	for name, e := range facts.Catalog.entries {
		stored := facts.Stored.State.Objects[name]
		p.objects[name] = p.objectOf(name, e, facts.Catalog.Current(name, slices.Concat([]string{stored.Current}, known[name], stored.Passed)...))
	}
	p.findRestless(followers)
	return p
}

func (p *Plan) objectOf(name marks.Name, e *entry, current string) rules.Object {
	o := rules.Object{Current: current, Versions: make(map[string]*rules.Version, len(e.versions))}
	for suffix, known := range e.versions {
		v := known.Version
		if suffix == current {
			v.IsGone, v.Revoked = false, e.original.Revoked
		}
		// Pods have run on an earlier one, however malformed.
		if fault, _ := known.validity.Fault(copies.Reading{All: true}, p.Now); fault != "" && (suffix == current && !p.Policy.Force || suffix != current && known.validity.Malformed == "") {
			v.Invalid = []string{refs.TLSCert, refs.TLSKey}
		}
		if suffix == current && e.original.isBundle && len(e.versions) > 1 && !p.Policy.Force {
			if p.untrusted[name] = p.Untrusted(name); p.untrusted[name] != "" {
				v.Invalid = append(v.Invalid, refs.CACert)
			}
		}
		o.Versions[suffix] = &v
	}
	return o
}

// restlessUntil is how long an object must be left alone before it is pinned again.
const restlessUntil = time.Hour

// findRestless finds the objects that have changed too fast for any value to soak, for as long as the loop guard looks back.
func (p *Plan) findRestless(followers []*follow.Follower) {
	for name, e := range p.Catalog.entries {
		isRead := func(f *follow.Follower) bool {
			return slices.ContainsFunc(f.Inputs, func(i follow.Input) bool { return i.ID == name && slices.ContainsFunc(e.burst.keys, i.Reads) })
		}
		switch b := e.burst; {
		case e.original == nil || p.Policy.LoopLimit == 0 || !p.Now.Before(cluster.Latest(e.original.written, b.last).Add(restlessUntil)):
		case slices.Contains(p.Stored.Spec.Retry, name):
			e.burst = burst{}
		case slices.Contains(p.Stored.State.Restless, name), b.writes >= p.Policy.LoopLimit && b.last.Sub(b.first) >= p.Policy.LoopWindow && slices.ContainsFunc(followers, isRead):
			p.restless = append(p.restless, name)
		}
	}
	slices.SortFunc(p.restless, marks.Name.Compare)
}

// Decide applies the rules. ahead gives the lowest order among the workloads that follow an object and are not through.
func (p *Plan) Decide(ahead func(marks.Name) *follow.Follower) {
	for name, o := range p.objects {
		if f := ahead(name); f != nil {
			o.Ahead, p.ahead[name] = new(f.Rank()), f.String()
		}
		if o.Rejected = p.rejected(name); o.Ahead != nil || o.Rejected != nil {
			p.objects[name] = o
		}
	}
	timing := rules.DefaultTiming
	timing.Watch = p.Policy.Watch
	facts := rules.Facts{Objects: p.objects, Timing: timing, Now: cluster.Second(p.Now)}
	slices.SortStableFunc(p.readers, byRisk)
	for _, r := range p.readers {
		facts.Readers = append(facts.Readers, r.facts)
	}
	for _, name := range unseen(p.Inventory, p.Stored, p.Policy.IsController) {
		facts.Readers = append(facts.Readers, standIn(name, p.Stored.State.Readers[name]))
	}
	p.decision = rules.Decide(p.Stored.Spec, p.Stored.State.State, facts)
	p.next = record.Record{Spec: p.decision.Requests, State: p.Stored.State, Status: p.Stored.Status}
	p.next.State.State, p.next.State.Restless = p.decision.State, p.restless
	for i, r := range p.readers {
		r.outcome, r.place = p.decision.Outcomes[i], p.decision.State.Readers[r.facts.Name]
	}
	p.storeTests(&p.next.State)
	p.findFresh()
	p.endRolls()
	p.noteHalts()
	for _, r := range p.readers {
		r.describe()
	}
}

// standIn is a reader of which nothing can be seen. It keeps its place, and its move keeps others waiting.
func standIn(name string, place rules.Place) rules.Reader {
	r := rules.Reader{Name: name, Pins: place.Pins, Gate: rules.Paused, Reading: health.Reading{State: health.Healthy, Serves: true, Result: health.Soaking}}
	for _, object := range place.Pins.With(place.Wanted()).Names() {
		r.Reads = append(r.Reads, rules.Read{Object: object, Reading: copies.Reading{All: true}})
	}
	return r
}

// byRisk puts first the reader that loses least if a value is bad. One in the middle of another's rollout shows less.
func byRisk(a, b *Reader) int {
	rank := func(r *Reader) int {
		if r.facts.IsSteady || r.stored.Move.IsUnderWay() {
			return 0
		}
		return 1
	}
	return cmp.Or(rank(a)-rank(b), a.Risk()-b.Risk())
}

// Recheck returns when time alone can change the decision, or zero.
func (p *Plan) Recheck() time.Time {
	at := cluster.Earliest(p.decision.Recheck, p.recheck)
	for _, t := range p.tests {
		at = cluster.Earliest(at, t.Recheck)
	}
	for _, fresh := range p.fresh {
		at = cluster.Earliest(at, fresh.Until)
	}
	for _, name := range p.restless {
		e := p.Catalog.entries[name]
		at = cluster.Earliest(at, cluster.Latest(e.original.written, e.burst.last).Add(restlessUntil))
	}
	return at
}

// Wanted returns the versions whose copies must exist before the record is stored, and can be made
// from the originals. isNew means that a move to it begins now.
func (p *Plan) Wanted() map[Version]bool {
	wanted := map[Version]bool{}
	want := func(object marks.Name, suffix string, isNew bool) {
		if v := (Version{object, suffix}); suffix != "" && suffix == p.objects[object].Current && (isNew || p.Inventory.Objects[v.Copy()] == nil) {
			wanted[v] = wanted[v] || isNew
		}
	}
	for _, r := range p.readers {
		for object, suffix := range r.place.Wanted() {
			want(object, suffix, suffix != r.Template.Pins[object])
		}
	}
	for object, fresh := range p.fresh {
		want(object, fresh.Version, false)
	}
	for u := range p.next.Uses(p.Now) {
		if v := p.objects[u.Object].Versions[u.Suffix]; v != nil && len(v.Revoked) == 0 {
			want(u.Object, u.Suffix, false)
		}
	}
	maps.DeleteFunc(wanted, func(v Version, _ bool) bool { return p.IsRefused(v) })
	return wanted
}

// Revisited returns the versions that moves are about to be made to, and that no original holds.
func (p *Plan) Revisited() (all []Version) {
	for _, r := range p.readers {
		for object, suffix := range r.place.Wanted() {
			if v := (Version{object, suffix}); suffix != r.Template.Pins[object] && suffix != p.objects[object].Current && !slices.Contains(all, v) {
				all = append(all, v)
			}
		}
	}
	return all
}

// ResourceVersion returns that of an original, as it was read.
func (p *Plan) ResourceVersion(name marks.Name) string {
	if e := p.Catalog.entries[name]; e != nil && e.original != nil {
		return e.original.ResourceVersion
	}
	return ""
}

// IsGood reports whether a reader has got through its soak on the current value of a key, or with "" or "*" of each, and none has failed on it since.
func (p *Plan) IsGood(name marks.Name, key string) bool {
	versions, isPinned := p.next.State.Objects[name]
	return isPinned && !slices.ContainsFunc(versions.Unproved, func(other string) bool {
		return (other == key || !record.IsKey(key)) && !slices.Contains(p.objects[name].Vouched, other)
	})
}
