package roll

import (
	"fmt"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// ExplainHalts gives each workload that has failed on a value the one problem
// that says it all: what changed, who wrote it, where it stopped and why, and
// what to do.
func ExplainHalts(inv *cluster.Inventory, assessments []*Assessment) {
	for _, a := range assessments {
		if a.Baseline.Rejection != nil {
			a.Problems = append(a.Problems, cluster.Problem{Object: a.Identity, Reason: cluster.Halted, Message: a.haltMessage(inv, assessments)})
		}
	}
}

func (a *Assessment) haltMessage(inv *cluster.Inventory, all []*Assessment) string {
	rejection := a.Baseline.Rejection
	var changes []string
	for _, change := range slices.Concat(rejection.Changes, rejection.Along) {
		changes = append(changes, describe(change))
	}
	sentences := []string{fmt.Sprintf("%s, and %s failed on that at %s: %s", strings.Join(changes, "; "), a.Key, stamp(rejection.At), rejection.Detail), a.whereItStands()}

	if a.isDown {
		down := "It has no Ready pod"
		if !a.otherValueAt.IsZero() {
			down += ", so keyturn tries its other value at " + stamp(a.otherValueAt)
		}
		sentences = append(sentences, down)
	}

	waiting, server := 0, (*Assessment)(nil)
	for _, other := range all {
		if other != a && slices.ContainsFunc(other.Objects, func(o ObjectState) bool { return rejection.Covers(o.ID) && o.Cause.bringsValue() }) {
			if waiting++; other.Kind == refs.StatefulSet.Kind && other.Order == nil && a.Order == nil && server == nil {
				server = other
			}
		}
	}
	switch waiting {
	case 0:
	case 1:
		sentences = append(sentences, "1 other reader is not rolled")
	default:
		sentences = append(sentences, fmt.Sprintf("%d other readers are not rolled", waiting))
	}
	if exposed := a.exposed(inv); len(exposed) > 0 {
		sentences = append(sentences, "With no pin, any pod that starts gets that value in "+cluster.Abridge(exposed))
	}
	object := rejection.Changes[0].Object
	sentences = append(sentences, fmt.Sprintf("Write a good value, or if this one is good, run `kubectl keyturn retry -n %s %s`", a.Namespace, object))
	if server != nil {
		sentences = append(sentences, fmt.Sprintf("If %s is the server and must have the value first, run `kubectl annotate -n %s %s %s=-1` before that",
			server.Key, a.Namespace, server.Argument(), marks.Order))
	}
	if retryAt := a.RetryAt(); a.retryWaits() {
		sentences = append(sentences, "keyturn's own next try waits: "+a.Wait.Message)
	} else if !retryAt.IsZero() && a.Next != nil {
		sentences = append(sentences, "keyturn tries again by itself at "+stamp(retryAt))
	}
	return strings.Join(sentences, ". ")
}

// exposed returns the other workloads whose containers read a rejected object itself.
func (a *Assessment) exposed(inv *cluster.Inventory) (names []string) {
	for _, w := range inv.SortedWorkloads() {
		isUnpinned := func(ref cluster.Ref) bool {
			return !ref.Kubelet && a.Baseline.Rejection.Covers(ref.ID) && w.Template.Pins[ref.ID] == ""
		}
		if w.UID != a.UID && inv.Top(w.Identity).UID == w.UID && !w.Finished && !w.Idle && slices.ContainsFunc(w.Template.Refs, isUnpinned) {
			names = append(names, w.String())
		}
	}
	return names
}

func describe(change baseline.Change) string {
	text := change.Object + " changed"
	switch {
	case len(change.Keys) == 0:
		text = change.Object + " was rolled to its current value"
	case change.Keys[0] != baseline.AllKeys:
		text += " (" + cluster.Abridge(change.Keys) + ")"
	}
	if change.Manager != "" {
		text += ", written by " + change.Manager
	}
	return text
}

func (a *Assessment) whereItStands() string {
	isOnIt := slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return a.Baseline.Rejection.Covers(o.ID) && o.Cause == NoCause && !o.Behind })
	switch last := a.Baseline.Last(); {
	case a.noWayBack != "":
		return "It cannot go back, since " + a.noWayBack
	case last == nil || last.Purpose == baseline.Rollback || a.Next != nil && a.Next.Purpose == baseline.Rollback:
		if i := slices.IndexFunc(a.Objects, func(o ObjectState) bool { return a.Baseline.Rejection.Covers(o.ID) && o.Pin == "" }); i >= 0 {
			return fmt.Sprintf("Its pod template is put back, but %s has no pin, so any pod that starts gets that value", a.Objects[i].ID)
		}
		return "It is rolled back"
	case !isOnIt:
		// A roll for something else has followed the rollback.
		if !slices.ContainsFunc(a.Objects, func(o ObjectState) bool { return a.Baseline.Rejection.Covers(o.ID) && o.Pin == "" }) {
			return "It is rolled back"
		}
	case last.Purpose == baseline.Forward:
		return "It failed on its former value too, so it is on the new one"
	case last.Outcome == baseline.UnderWay:
		return "It is trying that value again"
	case last.Outcome == baseline.Failed && last.Made(a.Template.Marks):
		return "It is still on that value"
	}
	return "It is no longer on that value"
}
