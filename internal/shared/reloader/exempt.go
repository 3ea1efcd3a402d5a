package reloader

// Claims are what the annotations of Reloader and of keyturn say of one object, for one workload.
type Claims struct {
	// Covered and Excluded are the workload's word to Reloader, and Ignored is the object's.
	Covered, Excluded, Ignored bool
	// Followed and LivePinned mean that the workload's own keyturn.dev/follow or live-pin names the object.
	Followed, LivePinned bool
}

// IsExempt reports whether the object counts as if keyturn.dev/ignore listed it.
//
// A workload that names an object to keyturn, and keeps Reloader from it, has handed
// it over. But the filter writes keyturn.dev/follow for Secrets whose annotations it
// cannot see, so where only the object's own word held Reloader back, that still holds.
func (c Claims) IsExempt() bool {
	switch {
	case c.LivePinned:
		return false
	case c.Followed:
		return c.Ignored && c.Covered && !c.Excluded
	}
	return c.Ignored || c.Excluded
}
