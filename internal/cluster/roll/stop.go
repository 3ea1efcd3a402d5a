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
	// IsOnIt means that it has pods, and has not been taken off that value.
	IsOnIt bool
	// retryAt is zero for never. isSettled means that nothing is to be expected before then.
	retryAt   time.Time
	isSettled bool
}

// StopOf returns nil unless one of a namespace's workloads has failed on an object's current value.
func StopOf(assessments []Assessment, name marks.Name) *Stop {
	for _, covers := range []func(*baseline.Rejection, marks.Name) bool{(*baseline.Rejection).Covers, (*baseline.Rejection).TookAlong} {
		for _, a := range assessments {
			if r := a.Baseline.Rejection; covers(r, name) && !r.Secondhand {
				o := a.Object(name)
				isOnIt := o.Cause == NoCause && !o.Behind && len(a.Pods) > 0
				return &Stop{
					By: a.Key, Message: a.failedOn(name, slices.Concat(r.Changes, r.Along), r.Detail),
					IsOnIt: isOnIt, retryAt: a.RetryAt(), isSettled: !isOnIt && a.isAtRest(),
				}
			}
		}
	}
	return nil
}

// MayEndBy reports whether keyturn does anything about it before some time, or the pods may recover by themselves.
func (s Stop) MayEndBy(t time.Time) bool {
	return !s.isSettled || !s.retryAt.IsZero() && s.retryAt.Before(t)
}

// isAtRest reports whether the workload is healthy, and no roll is under way or about to be.
func (a Assessment) isAtRest() bool {
	isAboutTo := a.mayRetry && !a.retryWaits() || a.Next != nil && (a.Wait == nil || a.Wait.Reason == cluster.Debouncing || a.Wait.Reason == cluster.Queued)
	return a.Status.Health == kinds.Healthy && !a.isDown && !a.IsUnderWay() && !isAboutTo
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

// FailedCompanion says who has failed on the value of another object, if the rolls for
// one object would take that value along. It returns "" if there is none. A halted value
// stays behind, but a write to one of two objects that failed together ends the halt of both.
func FailedCompanion(assessments []Assessment, name marks.Name) (message string) {
	for _, a := range assessments {
		if own := a.Object(name); !own.Cause.bringsValue() && !own.Behind {
			continue
		}
		for _, o := range a.Objects {
			if o.ID == name || o.Cause != Changed || o.Pin == "" || StopOf(assessments, o.ID) != nil {
				continue
			}
			if by, try := lastTry(assessments, o.ID); try.Blamed && !worked(try) {
				return by.failedOn(o.ID, nil, try.Detail)
			}
		}
	}
	return ""
}

func worked(roll baseline.Roll) bool {
	return roll.Outcome == baseline.Completed && !roll.Untried || roll.Served
}

// lastTry returns the latest roll to an object's current value that showed whether it works, or a zero one.
func lastTry(assessments []Assessment, name marks.Name) (by Assessment, last baseline.Roll) {
	for _, a := range assessments {
		for _, roll := range a.Baseline.History {
			change := roll.Change(name)
			isCurrent := change != nil && change.Content != "" && change.Content == a.Object(name).content
			if isCurrent && (roll.Blamed || worked(roll)) && !roll.Started.Before(last.Started) {
				by, last = a, roll
			}
		}
	}
	return by, last
}
