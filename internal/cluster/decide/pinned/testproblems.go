package pinned

import (
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/decide/checks"
	"keyturn.dev/keyturn/internal/cluster/observe/health"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// This says why a CronJob that tests values gives no answer.

// Problems returns those of the CronJobs that test values.
func (p *Plan) Problems() (problems []cluster.Problem) {
	for _, t := range p.tests {
		problems = append(problems, p.problemsOf(t)...)
	}
	return slices.Concat(problems, p.overlapProblems)
}

// TestProblems returns those of the CronJobs that test one object.
func (p *Plan) TestProblems(name marks.Name) (problems []cluster.Problem) {
	for _, t := range p.tests {
		if t.Covers(name) {
			problems = append(problems, p.problemsOf(t)...)
		}
	}
	return problems
}

func (p *Plan) problemsOf(t *test) []cluster.Problem {
	var message string
	switch last := t.State.Last; {
	case t.State.Trouble != "":
		message = t.State.Trouble + ". No value is blamed, and the rotation waits; mend the CronJob, or take " + t.Annotation + " off it"
	case t.Annotation == marks.Check && last.OnNew == checks.Failed && !last.Rejects():
		message = "it fails on the current value of " + objectsOf(last.New) + ", and passes on no other, so no value is blamed and no reader moves. " +
			p.likelyCause(last) + "; " + p.logsOf(last) + p.whoIsDown(last)
	default:
		return nil
	}
	if t.Due.After(p.Now) {
		message += ". It runs again at " + cluster.Stamp(t.Due)
	}
	return []cluster.Problem{{Object: t.Identity, Reason: cluster.CheckFailed, Message: message}}
}

func (p *Plan) likelyCause(run checks.Run) string {
	for _, name := range run.New.Names() {
		if mishap := p.leftToChecks[name]; mishap != "" {
			return "But " + name.String() + " looks wrong, since " + mishap
		}
	}
	return "Either its server is down, or the old value has ended and the new one is wrong"
}

func (p *Plan) whoIsDown(run checks.Run) string {
	var names []string
	for _, r := range p.readers {
		if r.facts.State == health.Down && slices.ContainsFunc(r.pins, func(o pin) bool { return run.New[o.ID] != "" }) {
			names = append(names, r.facts.Name)
		}
	}
	if names == nil {
		return ""
	}
	return ". There is no Ready pod of " + cluster.Abridge(names)
}
