package cli

import (
	"fmt"
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/cluster/status"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/printable"
)

// progress is how far a run has come with one workload.
type progress struct {
	done     bool
	setbacks int
	// told means that a line on stdout has said what became of it, and noted is
	// what the last one on stderr was about.
	told  bool
	noted string
	// before is what its template had when the run began.
	before cluster.Marks
	// ends counts those in its history that are no news. It is nil until that has been read.
	ends map[rollEnd]int
}

type rollEnd struct {
	started int64
	purpose baseline.Purpose
	outcome baseline.Outcome
}

// newlyEnded returns the rolls that have ended since the last call. It goes by the
// history, since a controller that runs may be the one to make a roll, or to see it end.
func (p *progress) newlyEnded(step *ops.Step) (ended []baseline.Roll) {
	if step.State == "" {
		return nil
	}
	ends := map[rollEnd]int{}
	for _, r := range step.Baseline.History {
		if r.Outcome == baseline.RolledBack {
			r.Outcome = baseline.Failed
		}
		end := rollEnd{r.Started.Unix(), r.Purpose, r.Outcome}
		if ends[end]++; p.ends != nil && r.Outcome != baseline.UnderWay && ends[end] > p.ends[end] {
			ended = append(ended, r)
		}
	}
	if p.ends == nil {
		p.ends = map[rollEnd]int{}
		// Of what ended before the run, only a failure that it is the first to see is news.
		if step.Rejected && step.Ended != nil {
			ended = append(ended, *step.Ended)
		}
	}
	maps.Copy(p.ends, ends)
	return ended
}

// show says what became of a step, and whether the run is done with its workload.
// advancing means that its namespace has a roll which may end a wait for a stage.
func (r *run) show(step *ops.Step, p *progress, advancing bool) {
	say := func(format string, args ...any) { r.say(step.Key, format, args...); p.told = true }
	note := func(topic, format string, args ...any) {
		if p.noted != topic {
			fmt.Fprintf(r.Err, "%s %s\n", r.name(step.Key), printable.Text(fmt.Sprintf(format, args...)))
		}
		p.noted = topic
	}
	r.showWrites(step, p, say)
	switch waits := step.Wait != nil && step.Err == nil; {
	case r.DryRun && step.State != roll.FirstSeen:
	case (ops.IsConflict(step.Err) || step.Again) && p.setbacks < maxSetbacks:
		if step.NewErr || step.Again {
			p.setbacks++
		}
		if step.State == roll.FirstSeen && step.Err == nil {
			say("baseline recorded")
		}
		return
	case waits && (isQueued(step) || step.Wait.Reason == cluster.AwaitingStage && advancing):
		note(string(step.Wait.Reason), "waits: %s", step.Wait.Message)
		return
	case step.Err == nil && step.IsWatched():
		if p.setbacks = 0; !step.SoakUntil.IsZero() {
			note("soak", "is healthy, and must stay so for %s", r.Ops.Roll.Soak)
		} else if step.Rolled == "" && !p.told {
			note("roll", "is still rolling")
		}
		return
	}
	p.done = true
	r.warn(step.Problems...)
	switch {
	case step.Err != nil:
		r.errs = append(r.errs, fmt.Errorf("%s: %w", r.name(step.Key), step.Err))
	case step.Wait != nil:
		r.showWait(step, p)
	case p.told:
	case step.State == roll.FirstSeen:
		say("baseline recorded")
	case step.Status.AtStep:
		say("is paused at a step of its rollout")
	case slices.ContainsFunc(step.Objects, func(o roll.ObjectState) bool { return o.Behind }):
		say("is behind: %s", status.FollowerOf(step.Assessment).Message)
	default:
		say("unchanged")
	}
}

func (r *run) showWrites(step *ops.Step, p *progress, say func(string, ...any)) {
	if !p.told && step.Rolled == "" && !step.Template.Equal(p.before) {
		say("%s", rolledByAnother(step.Assessment))
	}
	for _, ended := range p.newlyEnded(step) {
		switch {
		case ended.Outcome == baseline.Completed && ended.Purpose == baseline.Rollback:
			say("is healthy again, on its former value")
		case ended.Outcome == baseline.Completed:
			say("is healthy")
		case ended.Outcome == baseline.Failed:
			say("failed: %s", ended.Detail)
			if !r.DryRun {
				r.errs = append(r.errs, fmt.Errorf("the roll of %s failed", r.name(step.Key)))
			}
		}
	}
	for _, pod := range step.Deleted {
		say("was stuck on %s, which is deleted", pod)
	}
	switch {
	case step.State == roll.CopyMissing && step.Err == nil && step.Baseline.Refusals == nil:
		say("had lost a copy, which is made again")
	case step.Rolled == "":
	case step.IsManual():
		say("patched: %s; %s", step.Rolled, roll.ManualAdvice)
	case step.Baseline.Last().Purpose == baseline.Rollback:
		say("rolled back: %s", step.Rolled)
	default:
		say("rolled: %s", step.Rolled)
	}
}

func (r *run) showWait(step *ops.Step, p *progress) {
	switch reason := step.Wait.Reason; {
	case reason == cluster.Halted && p.told:
	case r.DryRun && (reason == cluster.Queued || reason == cluster.AwaitingStage):
		r.say(step.Key, "would wait: %s, but %s", step.Next.Cause, step.Wait.Message)
	default:
		r.say(step.Key, "not rolled: %s, but %s", step.Next.Cause, step.Wait.Message)
		if reason == cluster.NamespaceUnreadable || reason == cluster.PatchIgnored {
			r.errs = append(r.errs, fmt.Errorf("%s could not be rolled", r.name(step.Key)))
		}
	}
}

// rolledByAnother tells of a roll that this run did not make. A controller acts on
// what a command has recorded, and is often the quicker.
func rolledByAnother(a roll.Assessment) string {
	last := a.Baseline.Last()
	if last == nil || !last.Made(a.Template.Marks) {
		return "had its pod template changed by something else"
	}
	what := string(last.Purpose)
	moved := maps.Clone(last.Pins)
	maps.DeleteFunc(moved, func(name marks.Name, suffix string) bool { return last.FormerPins[name] == suffix })
	if len(moved) > 0 {
		what += " to " + moved.String()
	}
	return "rolled, by the controller or another sync: " + what
}
