package roll

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/copies"
)

// expiryWarning is how long before the pods' certificate expires a roll that
// waits becomes a problem. cert-manager renews a 90-day one with 30 days left.
const expiryWarning = 14 * 24 * time.Hour

func (a *assessor) problem(reason cluster.Reason, format string, args ...any) {
	a.Problems = append(a.Problems, cluster.Problem{Object: a.Identity, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (a *assessor) findProblems() {
	if a.Unrecorded != "" && a.facts.Stored == nil {
		a.problem(cluster.NoBaseline, "its baseline %s could not be created, so no change is rolled yet; `kubectl keyturn sync -n %s` says why",
			baseline.Name(a.Key).Name, a.Namespace)
	}
	for _, o := range a.Objects {
		if fault, _ := a.facts.Observations[o.ID].certificateFault(a.facts.Now); fault != "" && !o.bringsCertificate() && !o.Behind {
			a.problem(cluster.InvalidCertificate, "%s: %s", o.ID, fault)
		}
		a.warnOfExpiry(o)
		a.findPinProblems(o)
	}
	a.findUnbound()
	last := a.Baseline.Last()
	switch stale := slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return len(o.StalePods) > 0 }); {
	case last == nil:
	case a.HasFailed() && a.Baseline.Rejection == nil:
		a.problem(cluster.RollFailed, "the roll of %s failed: %s; `kubectl describe -n %s %s` shows more", stamp(last.Started), last.Detail, a.Namespace, a.Argument())
	case last.Outcome == baseline.Superseded && len(last.Pins) == 0 && last.Purpose == baseline.Rotation && a.Status.Health == kinds.Healthy && a.hasPodOlderThan(last.Started):
		a.problem(cluster.NothingRestarted, "its pod template was put back, by an undo or by whatever owns it, before the roll of %s had replaced all its pods; "+
			"delete those, and if an operator owns it, restart it that operator's way", stamp(last.Started))
	case last.Outcome == baseline.NothingRestarted && !a.IsManual() && a.Declared && (stale || a.hasPodOlderThan(last.Started)):
		a.problem(cluster.NothingRestarted, "its pod template was changed at %s, and no pod restarted; "+
			"its controller may update pods in place or pass over annotations, so restart them its own way", stamp(last.Started))
	}
}

func (a *assessor) findPinProblems(o ObjectState) {
	if o.NotPinned != nil && o.NotPinned.IsFault {
		a.problem(cluster.NotPinned, "%s is followed without a pin, since %s", o.ID, o.NotPinned.Why)
	}
	switch {
	case o.Cause == CopyRevoked: // The namespace's problems tell of it.
	case o.Cause.stopsPods() && a.Wait != nil:
		a.problem(cluster.MissingCopy, "%s, so no new pod can start, and there is nothing sound to move to: %s", o, a.Wait.Message)
	case o.Behind && slices.ContainsFunc(a.Pods, func(pod *cluster.Pod) bool { return pod.Failing() && pod.Template.Pins[o.ID] == o.Pin }):
		a.problem(cluster.Behind, "its pods fail on the version of %s that it was undone to; for the current value, run `kubectl keyturn retry -n %s %[1]s`", o.ID, a.Namespace)
	case o.Pin != "" && !o.Exists:
		a.problem(cluster.OriginalGone, "%s is gone. Pods go on starting from its copy %s; bring it back before the pin is taken off", o.ID, copies.Name(o.ID.Name, o.Pin))
	}
}

func (a *assessor) findUnbound() {
	var pods []string
	for _, o := range a.Objects {
		pods = append(pods, o.UnboundPods...)
	}
	slices.Sort(pods)
	switch waits := a.Wait != nil && a.Wait.Reason == cluster.NotBound; {
	case len(pods) > 0:
		advice := "a roll replaces them"
		if waits {
			advice = a.Wait.Message
		} else if !a.binds() {
			advice = turnOnAdmission
		}
		a.problem(cluster.NotBound, "%s did not get their pins, and read the originals; %s", cluster.Abridge(slices.Compact(pods)), advice)
	case waits:
		a.problem(cluster.NotBound, "it is followed and not pinned, since %s", a.Wait.Message)
	}
}

func (a *assessor) hasPodOlderThan(t time.Time) bool {
	return slices.ContainsFunc(a.Pods, func(pod *cluster.Pod) bool {
		return pod.LastStarted.Before(t) || pod.LastStarted.Equal(t) && a.Declared
	})
}

// warnOfExpiry tells of a renewal that is not reaching the pods in time.
func (a *assessor) warnOfExpiry(o ObjectState) {
	renewed := a.facts.Observations[o.ID].Expires.After(o.Expires)
	var why string
	switch {
	case o.Expires.IsZero() || !renewed:
		return
	case a.Wait != nil && a.Wait.Reason != cluster.Debouncing:
		why = "the roll waits: " + a.Wait.Message
	case o.Behind:
		why = "its pin was undone; run `kubectl keyturn retry -n " + a.Namespace + " " + o.ID.String() + "`"
	case a.State == InSync:
		why = "some pods have outlasted the roll; delete them"
	default:
		return
	}
	if from := o.Expires.Add(-expiryWarning); a.facts.Now.Before(from) {
		a.recheckAt(from)
		return
	}
	a.problem(cluster.CertificateExpiring, "the certificate that its pods hold from %s is valid until %s. There is a newer one, but %s", o.ID, stamp(o.Expires), why)
}

// HasFailed reports whether the last roll failed, and nothing has mended that.
func (a Assessment) HasFailed() bool {
	last := a.Baseline.Last()
	return last != nil && last.Outcome == baseline.Failed && a.Status.Health != kinds.Healthy && last.Made(a.Template.Marks)
}

// IsRedeployed reports whether a deploy has followed the last roll, and none of its pods has failed.
func (a Assessment) IsRedeployed() bool {
	last := a.Baseline.Last()
	return last != nil && a.wasDeployedSince(*last) && !slices.ContainsFunc(a.Pods, (*cluster.Pod).Failing)
}

// Argument names the workload as a command line does: "deployment/web".
func (a Assessment) Argument() string {
	return strings.ToLower(kinds.Title(a.GroupKind())) + "/" + a.Name
}

func (a Assessment) forceCommand() string {
	return fmt.Sprintf("kubectl keyturn sync --force -n %s %s", a.Namespace, a.Argument())
}

// listed joins up to ten names, which is all the holders under any usual cap.
func listed(names []string) string {
	const shown = 10
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
