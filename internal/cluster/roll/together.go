package roll

import (
	"slices"

	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// ChangedWith returns the objects that a reader got in one roll with the current value of
// an object. A reader that the roll never reached has no record of that.
func ChangedWith(name marks.Name, readers []Assessment) (others []string) {
	inOneRoll := map[marks.Name]bool{}
	for _, r := range readers {
		i := r.lastRotation(name)
		if i < 0 || !r.broughtCurrent(r.Baseline.History[i], name) {
			continue
		}
		for _, o := range r.Objects {
			if o.ID != name && r.broughtCurrent(r.Baseline.History[i], o.ID) {
				inOneRoll[o.ID] = true
			}
		}
	}
	for other := range inOneRoll {
		if !cameApart(name, other, readers) {
			others = append(others, other.String())
		}
	}
	slices.Sort(others)
	return others
}

// cameApart reports whether a reader that two changes concern has run well on only one of them.
func cameApart(one, other marks.Name, readers []Assessment) bool {
	return slices.ContainsFunc(readers, func(r Assessment) bool {
		brings := func(roll baseline.Roll, name marks.Name) bool {
			return roll.Purpose == baseline.Rotation && r.broughtCurrent(roll, name)
		}
		concerns := func(name marks.Name) bool {
			o := r.Object(name)
			return o.Cause.bringsValue() || o.Behind || slices.ContainsFunc(r.Baseline.History, func(roll baseline.Roll) bool { return brings(roll, name) })
		}
		return concerns(one) && concerns(other) && slices.ContainsFunc(r.Baseline.History, func(roll baseline.Roll) bool {
			return roll.Worked() && brings(roll, one) != brings(roll, other)
		})
	})
}
