package refs

// ScannedKinds returns the kinds that the filter leaves out of a copy's
// consumers, and that the cluster side therefore has to list.
func ScannedKinds() []GroupKind {
	var kinds []GroupKind
	for _, kind := range WorkloadKinds {
		if kind.Scanned {
			kinds = append(kinds, kind.GroupKind)
		}
	}
	return kinds
}
