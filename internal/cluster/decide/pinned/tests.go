package pinned

import (
	"maps"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/decide/checks"
	"keyturn.dev/keyturn/internal/cluster/decide/rules"
	"keyturn.dev/keyturn/internal/cluster/observe/follow"
	"keyturn.dev/keyturn/internal/cluster/observe/health"
	"keyturn.dev/keyturn/internal/cluster/store/record"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// This runs the CronJobs that test values, of either kind.

// test is one of them, and what is decided of it.
type test struct {
	*follow.Test
	checks.Decision
	// subject is nil if it has nothing to test.
	subject *checks.Subject
	stored  checks.State
	jobs    map[string]cluster.Identity
}

// jobPoll is how often a Job is looked at by a command, which has no watch, and how soon one that could not be created is tried again.
const jobPoll = time.Second

// purpose is the label of its Jobs: "check" or "verify".
func (t *test) purpose() string { return t.Annotation[strings.Index(t.Annotation, "/")+1:] }

func (t *test) in(state record.State) map[string]checks.State {
	if t.Annotation == marks.Verify {
		return state.Verifications
	}
	return state.Checks
}

// Test takes in what the CronJobs and the clock say of the values. It comes after each Add and before any Gate.
// server returns a workload with no pin that has a negative order, and is not yet healthy on an object.
func (p *Plan) Test(server func(marks.Name) *follow.Follower) {
	p.bars, p.accepted, p.leftToChecks = map[marks.Name][]bar{}, map[marks.Name]string{}, map[marks.Name]string{}
	for _, cronJob := range p.Tests {
		if cronJob.Annotation == marks.Check {
			t := &test{Test: cronJob}
			p.decideTest(t, p.subjectOf(t, server))
		}
	}
	p.findEnds()
	for _, t := range p.tests {
		p.obeyCheck(t)
	}
	p.findMishaps()
	for _, r := range p.readers {
		r.hurry()
	}
	for _, cronJob := range p.Tests {
		if cronJob.Annotation == marks.Verify {
			p.verify(&test{Test: cronJob})
		}
	}
}

func (p *Plan) decideTest(t *test, subject *checks.Subject) {
	t.subject, t.stored = subject, t.in(p.Stored.State)[t.String()]
	t.Decision = checks.Decide(t.stored, checks.Facts{
		Stem: t.purpose() + "-" + t.Name, Subject: subject, Jobs: p.jobsOf(t), Timeout: p.Policy.Timeout, Now: cluster.Second(p.Now),
		Refusal: func(name string) string { return p.RefusedJobs[name] },
	})
	if t.State.Trouble = record.Text(t.State.Trouble); t.Creates || t.State.Job.Name != "" && !p.Policy.IsController {
		t.Recheck = p.Now.Add(jobPoll)
	}
	p.tests = append(p.tests, t)
}

func (p *Plan) jobsOf(t *test) (jobs []checks.Seen) {
	t.jobs = map[string]cluster.Identity{}
	for _, w := range p.Inventory.Workloads {
		if w.Owner != t.UID || w.Test != t.purpose() {
			continue
		}
		job := checks.Seen{Name: w.Name, Job: w.Job, Deleting: w.Deleting}
		for _, pod := range p.Inventory.Pods {
			if pod.Owner == w.UID {
				job.Pods = append(job.Pods, &pod.Pod)
			}
		}
		jobs, t.jobs[w.Name] = append(jobs, job), w.Identity
	}
	// Of one run, the Job on the new values comes last.
	slices.SortFunc(jobs, func(a, b checks.Seen) int { return strings.Compare(b.Name, a.Name) })
	return jobs
}

// Jobs returns those to create and to delete, once the record is stored.
func (p *Plan) Jobs() (creates []cluster.TestJob, deletes []cluster.Identity) {
	for _, t := range p.tests {
		for _, name := range t.Deletes {
			deletes = append(deletes, t.jobs[name])
		}
		if t.Creates {
			creates = append(creates, cluster.TestJob{From: t.Identity, Name: t.State.Job.Name, Pins: t.State.Pins(), Purpose: t.purpose()})
		}
	}
	return creates, deletes
}

// storeTests leaves out the CronJobs that have nothing to test.
func (p *Plan) storeTests(state *record.State) {
	state.Checks, state.Verifications, state.Ended, state.Accepted = map[string]checks.State{}, map[string]checks.State{}, p.ended, p.accepted
	for _, t := range p.tests {
		if t.subject != nil {
			t.in(*state)[t.String()] = t.State
		}
	}
}

// verify keeps a try from passing until the CronJob has, and fails it if that does.
func (p *Plan) verify(t *test) {
	i := slices.IndexFunc(p.readers, func(r *Reader) bool {
		m := r.stored.Move
		return m.Phase == rules.Moving && m.IsTry && r.facts.Result == health.Passed && !r.leavesEnded() && slices.ContainsFunc(m.To.Names(), func(name marks.Name) bool {
			return m.From[name] != "" && m.From[name] != m.To[name] && t.Covers(name)
		})
	})
	if i < 0 {
		p.decideTest(t, nil)
		return
	}
	r, pins := p.readers[i], maps.Clone(p.readers[i].stored.Move.To)
	maps.DeleteFunc(pins, func(name marks.Name, _ string) bool { _, reads := t.Input(name); return !reads })
	p.decideTest(t, &checks.Subject{New: pins, IsNew: func(other copies.Pins) bool { return other.Equal(pins) }, IsAsked: true, AskedAt: cluster.Second(r.facts.PassedAt), IsOnce: true})
	switch last := t.State.Last; {
	case !t.State.IsFresh():
		r.facts.Result, r.isUnverifiable = health.Soaking, t.State.Trouble != ""
	case last.OnNew == checks.Failed:
		r.facts.Result, r.facts.Detail = health.SomeFail, t.String()+" failed after its soak; "+p.logsOf(last)
	}
}

func (p *Plan) logsOf(run checks.Run) string {
	return "`kubectl logs -n " + p.Inventory.Name + " job/" + run.FailedJob + "` shows why"
}

func objectsOf(pins copies.Pins) string {
	var names []string
	for _, name := range pins.Names() {
		names = append(names, name.String())
	}
	return cluster.Abridge(names)
}
