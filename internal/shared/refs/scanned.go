package refs

// ScannedKinds returns the kinds that the filter leaves out of a copy's
// consumers, and that the cluster side therefore has to list.
func ScannedKinds() []GroupKind {
	var kinds []GroupKind
	for kind, shape := range shapes {
		if shape.Scanned {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}
