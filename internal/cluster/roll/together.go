package roll

import (
	"slices"

	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// ChangedWith returns the objects that a reader got in one roll with the current value of
// an object. A reader that the roll never reached has no record of that.
func ChangedWith(name marks.Name, readers []Assessment) (others []string) {
	for _, r := range readers {
		i := r.lastRotation(name)
		if i < 0 || r.Baseline.History[i].Change(name).Content != r.Object(name).content {
			continue
		}
		for _, o := range r.Objects {
			if change := r.Baseline.History[i].Change(o.ID); o.ID != name && change != nil && change.Content == o.content && !cameApart(name, o.ID, readers) {
				others = append(others, change.Object)
			}
		}
	}
	slices.Sort(others)
	return slices.Compact(others)
}

// cameApart reports whether a reader that two changes concern has run well on only one of them.
func cameApart(one, other marks.Name, readers []Assessment) bool {
	return slices.ContainsFunc(readers, func(r Assessment) bool {
		brings := func(roll baseline.Roll, name marks.Name) bool {
			change := roll.Change(name)
			return roll.Purpose == baseline.Rotation && change != nil && change.Content == r.Object(name).content
		}
		concerns := func(name marks.Name) bool {
			o := r.Object(name)
			return o.Cause.bringsValue() || o.Behind || slices.ContainsFunc(r.Baseline.History, func(roll baseline.Roll) bool { return brings(roll, name) })
		}
		return concerns(one) && concerns(other) && slices.ContainsFunc(r.Baseline.History, func(roll baseline.Roll) bool {
			return worked(roll) && brings(roll, one) != brings(roll, other)
		})
	})
}
