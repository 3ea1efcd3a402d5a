package simulation_test

import (
	"fmt"
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/kinds"
)

// rule is something that must hold. Each is judged by what the cluster holds and
// what users did, never by keyturn's own records.
type rule string

const (
	noMissingCopy  rule = "no pod names a missing copy"
	firstStageOnly rule = "a bad value never passes its first stage"
	goesBack       rule = "a workload that fails on a value goes back"
	noneLost       rule = "no roll is lost"
	noneRepeated   rule = "no roll is repeated"
	endsWell       rule = "all ends on the last good value"
)

// triesOfABadValue is the first, and the two that follow by themselves.
const triesOfABadValue = 3

// triesWhileDown is how often a workload that fails on both its values tries the former one.
const triesWhileDown = 9

type violation struct {
	rule   rule
	detail string
}

func (w *world) violate(broken rule, format string, args ...any) {
	if w.violation == nil {
		w.violation = &violation{broken, fmt.Sprintf(format, args...)}
	}
}

// checkWrite follows each of keyturn's.
func (w *world) checkWrite(r fake.Request, before cluster.Record) {
	for _, s := range w.spaces {
		for _, l := range s.workloads {
			if r.Verb == "patch" && r.Key == s.Key(l.id) {
				w.checkRoll(s, l, before.(*cluster.Workload))
			}
		}
	}
	if r.Verb == "delete" {
		w.log("  keyturn: %s/%s", r.Key.Namespace, r)
	}
	if r.Verb == "delete" || r.Key.Group != "" {
		w.checkCopies()
	}
}

// checkCopies covers templates too, since a pod can be made from one at any moment.
func (w *world) checkCopies() {
	for _, s := range w.spaces {
		for _, l := range s.workloads {
			record, pods := s.record(l)
			check := func(id cluster.Identity, template cluster.Template) {
				for _, name := range template.Uses() {
					if isGone(s, name) && !l.excused[name] {
						w.violate(noMissingCopy, "%s/%s names %s", s.Name, id, name)
					}
				}
			}
			check(record.Identity, record.Template)
			for _, pod := range pods {
				check(pod.Identity, pod.Template)
			}
		}
	}
}

func (w *world) checkRoll(s *space, l *workload, before *cluster.Workload) {
	after, pods := s.record(l)
	from, to := s.values(before.Template.Marks), s.values(after.Template.Marks)
	w.log("  keyturn: roll %s/%s from %v to %v", s.Name, l.id, from, to)
	w.counts["rolls"]++
	if before.Template.Pins.Equal(after.Template.Pins) {
		if l.owed--; l.owed < 0 {
			w.violate(noneRepeated, "%s/%s was rolled, and nothing that it reads had changed", s.Name, l.id)
		}
		return
	}
	// Going back from a bad value takes back what moved with it.
	if hasBad(from) {
		w.counts["rolls off a bad value"]++
		if slices.Contains(l.reads, followed) {
			l.owed++
		}
	}
	limit := 1
	if s.hasBadValue() {
		limit = triesOfABadValue + 1 // It can come back once more than it leaves.
	}
	if hasBad(from) && hasBad(to) {
		limit += triesWhileDown
	}
	if l.moves[fmt.Sprint(to)]++; l.moves[fmt.Sprint(to)] > limit {
		w.violate(noneRepeated, "%s/%s was rolled to %v %d times", s.Name, l.id, to, limit+1)
	}
	// One whose pods cannot run on its pins has nothing to lose.
	isDown := hasBad(from) || slices.Contains(slices.Collect(maps.Values(from)), "")
	l.unguarded = hasBad(to) && (l.unguarded || isDown && !hasBad(from) || before.Status.Replicas == 0 || !slices.ContainsFunc(pods, (*cluster.Pod).Ready))
	for _, name := range pinned {
		value := to[name]
		if !isBad(value) || value == from[name] || isDown {
			continue
		}
		if first := s.triedBy[value]; first != nil && first != l {
			w.violate(firstStageOnly, "%s went to %s/%s after %s", value, s.Name, l.id, first.id)
		}
		// One that was not healthy, or has no pods, proves nothing, so another may follow.
		// Nor does a roll that a write has overtaken: a change of what moved together ends a halt.
		if !s.writtenInSync && before.Status.Health == kinds.Healthy && len(pods) > 0 && before.Status.Replicas > 0 {
			s.triedBy[value] = l
		}
	}
}

// lacks says how a workload's pods are not all Ready on the current values, or returns "".
func (s *space) lacks(l *workload) string {
	record, pods := s.record(l)
	for name, value := range s.values(record.Template.Marks) {
		if value != s.current(name) {
			return fmt.Sprintf("%s/%s is pinned to %q, not %s", s.Name, l.id, value, s.current(name))
		}
	}
	running := s.Running(l.name)
	for _, start := range running {
		for _, name := range l.reads {
			if value := start.Values[name+"/"+key]; value != s.current(name) {
				return fmt.Sprintf("%s/%s holds %s, not %s", s.Name, start.Pod, value, s.current(name))
			}
		}
	}
	if len(running) != len(pods) || int64(len(pods)) != record.Status.Replicas {
		return fmt.Sprintf("%s/%s has %d Ready pods of %d, and wants %d", s.Name, l.id, len(running), len(pods), record.Status.Replicas)
	}
	return ""
}

// checkCaughtUp passes over the namespaces in which a roll has a reason to wait.
func (w *world) checkCaughtUp() {
	for _, s := range w.spaces {
		for _, l := range s.workloads {
			if s.isOnBadValue(l) && !l.unguarded {
				w.violate(goesBack, "%s/%s is still on a bad one; %s", s.Name, l.id, w.account(s, l))
			}
		}
		if s.hasBadValue() || s.paused || slices.ContainsFunc(s.workloads, func(l *workload) bool { return l.paused }) {
			continue
		}
		for _, l := range s.workloads {
			keepsItBack := func(other *workload) bool {
				// Of those that state no order, it may have been the first to try the value.
				return (other == l || other.order < l.order || other.order == 0 && l.order == 0) && (other.undone[db] || other.undone[api])
			}
			if lack := s.lacks(l); lack != "" && !slices.ContainsFunc(s.workloads, keepsItBack) {
				w.violate(noneLost, "%s; %s", lack, w.account(s, l))
			}
		}
	}
}

func (w *world) checkEnd() {
	for _, s := range w.spaces {
		for _, l := range s.workloads {
			if lack := s.lacks(l); lack != "" {
				w.violate(endsWell, "%s; %s", lack, w.account(s, l))
			}
		}
	}
	if troubles := w.controller.Troubles(); len(troubles) > 0 {
		w.violate(endsWell, "status still shows %s: %s", troubles[0].Object, troubles[0].Message)
	}
}

// account is keyturn's own, for whoever reads the failure.
func (w *world) account(s *space, l *workload) string {
	step := w.controller.Step(s.Key(l.id))
	if step == nil {
		return "keyturn does not follow it"
	}
	return fmt.Sprintf("keyturn has it as %s, waiting for %+v, behind on %v, after the roll %+v",
		step.State, step.Wait, slices.Sorted(maps.Keys(step.Baseline.Behind)), step.Baseline.Last())
}
