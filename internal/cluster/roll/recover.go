package roll

import (
	"time"

	"keyturn.dev/keyturn/internal/cluster/kinds"
)

// intentLasts is how long a patch that was sent may take to show.
const intentLasts = 10 * time.Minute

// catchUp brings the record of the workload and its baseline to the same moment.
// Either can be the older: a crash can come between the patch and its record,
// and a cache can lag.
func (a *assessor) catchUp() {
	if intent := a.Baseline.Intent; intent != nil {
		roll := intent.After.Last()
		switch patched := a.Generation > intent.Generation; {
		case patched && roll.Made(a.Template.Marks):
			a.Baseline = a.Baseline.Intended()
			a.Baseline.Generation = a.Generation
		case patched || a.facts.Now.After(roll.Started.Add(intentLasts)):
			a.Baseline.Intent = nil
		}
	}
	if last := a.Baseline.Last(); last != nil && a.Generation < a.Baseline.Generation {
		patched := *a.Follower
		patched.Template.Marks, patched.Status.Health, patched.Status.Observed = last.Marks, kinds.Progressing, false
		patched.Template.Pins = a.Baseline.Pins
		a.Follower = &patched
	}
}

// recoverLiveHash deals with a roll that has no Intent, and whose patch went
// through while its record did not. If the content has moved on since, what the
// new pods got is not known, and chooseRoll asks for another.
func (a *assessor) recoverLiveHash() {
	if !a.Baseline.Precedes(a.Template.LiveHash) {
		return
	}
	a.deferAdoption()
	if next := a.forwardRoll(); next.content == a.Template.LiveHash && !next.MovesPins(a.Template.Pins) {
		next.roll.LiveHash = next.content
		a.Baseline, a.Ended = next.Baseline(nil), nil
		a.Baseline.Generation = a.Generation
		a.followLastRoll()
	}
	a.compare()
}
