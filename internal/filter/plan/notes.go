package plan

import (
	"fmt"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// isFollowedBy reports whether the cluster side rolls a reader of the original
// when that changes.
func (d *Decision) isFollowedBy(w *inventory.Workload) bool {
	return w.Followed && (w.Follow.Has(d.Local()) || w.IsReloadedFor(d.Secret) || (d.Reason != nil && d.Reason.Follows && w.CanFollow(d.Secret)))
}

// adviceToFollow fits the advice to run the controller to the readers that it would roll.
func (d *Decision) adviceToFollow() string {
	var followers []string
	for _, w := range d.Readers {
		if d.isFollowedBy(w) {
			followers = append(followers, w.Title())
		}
	}
	switch len(followers) {
	case 0:
		return cannotFollow
	case len(d.Readers):
		return toFollow
	}
	return strings.Replace(toFollow, "its readers", strings.Join(followers, ", "), 1)
}

// Notes says what else there is to know about a Secret, where its readers do not
// all fare as its decision suggests. Notes are advice, and never warnings.
func (p *Plan) Notes(d *Decision) []string {
	var notes []string
	if d.Copy != "" && !d.Forced {
		for _, writer := range p.Inventory.Rewriters(d.Secret) {
			notes = append(notes, fmt.Sprintf(`%s lets %s rewrite any %s; if it rewrites this one, which readers of the copy would not see, annotate it %s: "false"`,
				writer.Role, writer.Title(), d.Kind, marks.Pin))
		}
	}
	var remarks []remark
	readers := map[remark][]string{}
	for _, w := range d.Readers {
		if r := d.remarkOn(w); r != (remark{}) {
			if readers[r] == nil {
				remarks = append(remarks, r)
			}
			readers[r] = append(readers[r], w.Title())
		}
	}
	for _, r := range remarks {
		slices.Sort(readers[r])
		notes = append(notes, r.before+" "+strings.Join(readers[r], ", ")+r.after)
	}
	for i, note := range notes {
		notes[i] = stream.Printable(note)
	}
	return notes
}

// remark is a sentence with a gap for the readers that it is true of.
type remark struct{ before, after string }

// remarkOn returns what is special about one reader, or the zero remark.
func (d *Decision) remarkOn(w *inventory.Workload) remark {
	if d.Stamped && !d.isFollowedBy(w) && slices.ContainsFunc(w.ReadsOf(d.Secret), func(r *inventory.Read) bool { return r.Pod == nil || !w.TakesAnnotations(r.Pod) }) {
		return remark{"nothing rolls", ", for want of a pod template with metadata to hold the hash"}
	}
	if isPinned := d.Copy != ""; isPinned || d.Stamped && !d.Reason.Follows || d.isFollowedBy(w) {
		if annotation := w.ReloaderExemption(d.Secret); annotation != "" && !w.ObeysReloader {
			return remark{"keyturn rolls", fmt.Sprintf(" although %s tells Reloader not to; to prevent that, add %s to the workload's %s", annotation, d.Local(), marks.Ignore)}
		}
		if isPinned && w.Follow.Lists(d.Local()) {
			return remark{"a change rolls", " once, through the copy; the entry in " + marks.Follow + " adds nothing"}
		}
		return remark{}
	}
	if d.Reason == encrypted && slices.ContainsFunc(w.Pods, func(pod *inventory.Pod) bool { return !w.TakesAnnotations(pod) }) {
		return remark{"nothing rolls", ", as the pod template has no metadata to hold the hash; add that if the kind allows it"}
	}
	if !d.Reason.Follows {
		return remark{}
	}
	if restarter := w.Restarter(d.Secret); restarter != "" {
		return remark{restarter + " restarts", " when this changes, so keyturn-controller does not"}
	}
	if strings.HasSuffix(w.Kind, "Job") {
		return remark{"the next run of", " reads the new value"}
	}
	return remark{"keyturn-controller cannot roll", ", so nothing does when this changes in the cluster"}
}
