package roll

import (
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Stop is the halt of one object, for a command that waits for its rotation or would force it.
type Stop struct {
	// By failed on it, and Message says so, and how.
	By      cluster.Key
	Message string
	// FailsOnIt means that it is still on that value, and does not run well.
	FailsOnIt bool
	// nextTry is zero for never. isSettled means that nothing is to be expected before then.
	nextTry   time.Time
	isSettled bool
}

// StopOf returns nil unless one of a namespace's workloads has failed on an object's current value.
// Of several, it takes one that still fails on it.
func StopOf(assessments []Assessment, name marks.Name) (stop *Stop) {
	for _, covers := range []func(*baseline.Rejection, marks.Name) bool{(*baseline.Rejection).Covers, (*baseline.Rejection).TookAlong} {
		for _, a := range assessments {
			if r := a.Baseline.Rejection; covers(r, name) && !r.Secondhand {
				o := a.Object(name)
				isOnIt := o.Cause == NoCause && !o.Behind && len(a.Pods) > 0
				if failsOnIt := isOnIt && !a.runsWell(); stop == nil || failsOnIt && !stop.FailsOnIt {
					stop = &Stop{
						By: a.Key, Message: a.failedOn(name, slices.Concat(r.Changes, r.Along), r.Detail),
						FailsOnIt: failsOnIt, nextTry: a.nextTry(), isSettled: !isOnIt && a.isAtRest(),
					}
				}
			}
		}
	}
	return stop
}

// MayEndBy reports whether keyturn does anything about it before some time, or the pods may recover by themselves.
func (s Stop) MayEndBy(t time.Time) bool {
	return !s.isSettled || !s.nextTry.IsZero() && s.nextTry.Before(t)
}

// nextTry returns when a retry is due, or a roll that waits for a window or the like may go.
func (a Assessment) nextTry() time.Time {
	if a.Wait != nil && a.Wait.IsPlanned() {
		return cluster.Earliest(a.RetryAt(), a.Wait.Until)
	}
	return a.RetryAt()
}

// runsWell goes by the last roll too, since a pod in a crash loop can be Ready for a moment.
func (a Assessment) runsWell() bool {
	last := a.Baseline.Last()
	isUnproved := last != nil && last.Outcome == baseline.Failed && !last.Served && last.Purpose != baseline.Rollback && last.Made(a.Template.Marks)
	return a.Status.Health == kinds.Healthy && !a.IsUnderWay() && !isUnproved && !slices.ContainsFunc(a.Pods, hasFailed)
}

// isAtRest reports whether the workload runs well, and no roll is about to be made.
func (a Assessment) isAtRest() bool {
	isAboutTo := a.mayRetry && !a.retryWaits() || a.Next != nil && (a.Wait == nil || a.Wait.Reason == cluster.Debouncing || a.Wait.Reason == cluster.Queued)
	return a.runsWell() && !isAboutTo
}

// failedOn names all the values of a failed roll, since any of them may be the bad one.
func (a Assessment) failedOn(name marks.Name, changes []baseline.Change, detail string) string {
	var others []string
	for _, change := range changes {
		if change.Object != name.String() {
			others = append(others, change.Object)
		}
	}
	if len(others) == 0 {
		return fmt.Sprintf("%s failed on the current value of %s: %s", a.Key, name, detail)
	}
	return fmt.Sprintf("%s failed on the current value of %s, together with that of %s: %s", a.Key, name, cluster.Abridge(others), detail)
}

// FailedCompanion says who has failed on the value of another object, and how, if the rolls
// for one object would take that value along. Else it returns nil. A halted value stays
// behind, but a write to one of two objects that failed together ends the halt of both.
func FailedCompanion(assessments []Assessment, name marks.Name) (by *Assessment, message string) {
	for _, a := range assessments {
		if own := a.Object(name); !own.Cause.bringsValue() && !own.Behind {
			continue
		}
		for _, o := range a.Objects {
			if o.ID == name || o.Cause != Changed || o.Pin == "" || StopOf(assessments, o.ID) != nil {
				continue
			}
			switch by, try := lastTry(assessments, o.ID); {
			case !try.Blamed || try.Worked():
			case try.Change(name) != nil:
				return &by, fmt.Sprintf("%s failed on the current value of %s, together with one of %s, so either may be at fault: %s", by.Key, o.ID, name, try.Detail)
			default:
				return &by, by.failedOn(o.ID, nil, try.Detail)
			}
		}
	}
	return nil, ""
}

// lastTry returns the latest roll to an object's current value that showed whether it works, or a zero one.
func lastTry(assessments []Assessment, name marks.Name) (by Assessment, last baseline.Roll) {
	for _, a := range assessments {
		for _, roll := range a.Baseline.History {
			isCurrent := a.Object(name).content != "" && a.broughtCurrent(roll, name)
			if isCurrent && (roll.Blamed || roll.Worked()) && !roll.Started.Before(last.Started) {
				by, last = a, roll
			}
		}
	}
	return by, last
}
