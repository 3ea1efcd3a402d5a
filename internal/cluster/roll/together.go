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

// cameApart reports whether a reader of two objects was rolled to the current value of only one.
func cameApart(one, other marks.Name, readers []Assessment) bool {
	return slices.ContainsFunc(readers, func(r Assessment) bool {
		return r.Follows(one) && r.Follows(other) && slices.ContainsFunc(r.Baseline.History, func(roll baseline.Roll) bool {
			brings := func(name marks.Name) bool {
				change := roll.Change(name)
				return change != nil && change.Content == r.Object(name).content
			}
			return roll.Purpose == baseline.Rotation && brings(one) != brings(other)
		})
	})
}
