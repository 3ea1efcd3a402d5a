package roll

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/kinds"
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
		if fault, _ := a.facts.Observations[o.ID].certificateFault(a.facts.Now); fault != "" && !o.bringsCertificate() {
			a.problem(cluster.InvalidCertificate, "%s: %s", o.ID, fault)
		}
		a.warnOfExpiry(o)
	}
	last := a.Baseline.Last()
	switch stale := slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return len(o.StalePods) > 0 }); {
	case last == nil:
	case a.HasFailed():
		a.problem(cluster.RollFailed, "the roll of %s failed: %s; `kubectl describe -n %s %s` shows more", stamp(last.Started), last.Detail, a.Namespace, a.Argument())
	case last.Outcome == baseline.NothingRestarted && !a.IsManual() && a.Declared && (stale || a.hasPodOlderThan(last.Started)):
		a.problem(cluster.NothingRestarted, "its pod template was changed at %s, and no pod restarted; "+
			"its controller may update pods in place or pass over annotations, so restart them its own way", stamp(last.Started))
	}
}

func (a *assessor) hasPodOlderThan(t time.Time) bool {
	return slices.ContainsFunc(a.Pods, func(pod *cluster.Pod) bool { return !pod.LastStarted.After(t) })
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
	return last != nil && last.Outcome == baseline.Failed && a.Status.Health != kinds.Healthy && a.Template.LiveHash == last.LiveHash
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
