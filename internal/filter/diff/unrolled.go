package diff

import (
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// findUnrolled lists the changed Secrets that some reader, or every one, will not pick up.
func findUnrolled(older, newer *side, rolling map[*inventory.Workload]bool) []Unrolled {
	found := []Unrolled{}
	for _, d := range newer.Decisions {
		keys := changedKeys(older.Inventory.Lookup(d.ID), d.Secret)
		// Encrypting filtered output gives new ciphertext each time. There, only
		// the copy's name says whether anything changed.
		if len(keys) == 0 || d.CopyOf() != "" || (d.Content().Encrypted && d.Annotation(marks.Current) != "") {
			continue
		}
		u := Unrolled{Kind: string(d.Kind), Namespace: d.Namespace, Secret: d.Name, Keys: keys, Reason: "ignored", Workloads: []string{}, Followers: []string{}}
		if d.Reason != nil {
			u.Reason = d.Reason.Name
		} else if d.IgnoredBy == nil {
			u.Reason = "not-refiltered"
		}
		readers := slices.Concat(d.Readers, d.IgnoredBy)
		for _, reader := range readers {
			key := workloadKey{newer.Inventory.NamespaceOf(reader.Object), reader.Name, reader.GroupKind}
			switch {
			case rolling[reader] || older.workloads[key] == nil:
			case reader.Followed && newer.workloads[key].Follows.Has(d.Local()):
				u.Followers = append(u.Followers, reader.Title())
			default:
				u.Workloads = append(u.Workloads, reader.Title())
			}
		}
		if len(readers) == 0 || len(u.Workloads)+len(u.Followers) > 0 {
			slices.Sort(u.Workloads)
			slices.Sort(u.Followers)
			u.Workloads = slices.Compact(u.Workloads)
			found = append(found, u)
		}
	}
	return found
}
