package diff

import (
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// findUnrolled lists the changed Secrets that some reader, or every one, will not
// pick up when the new render is applied.
func findUnrolled(older, newer *side, rolling map[*inventory.Workload]bool, known differences) []Unrolled {
	found := []Unrolled{}
	for _, d := range newer.Decisions {
		was := older.Inventory.Lookup(d.ID)
		c := known.between(was, d.Secret).withProducers(was, d.Secret)
		// Encrypting filtered output gives new ciphertext each time. There, only
		// the copy's name says whether anything changed.
		if c.isEmpty() || d.CopyOf() != "" || (d.Content().Encrypted && d.Annotation(marks.Current) != "") {
			continue
		}
		u := Unrolled{Kind: string(d.Kind), Namespace: d.Namespace, Secret: d.Name, Keys: c.shown, Reason: "ignored", Workloads: []string{}, Followers: []string{}}
		if d.Reason != nil {
			u.Reason = d.Reason.Name
		} else if d.IgnoredBy == nil {
			u.Reason = "not-refiltered"
		}
		if c.producer != nil {
			u.Producer = c.producer.Title()
		}
		readers := slices.Concat(d.Readers, d.IgnoredBy)
		for _, reader := range readers {
			key := workloadKey{newer.Inventory.NamespaceOf(reader.Object), reader.Name, reader.GroupKind}
			// A controller writes later than the apply, so a roll now does not settle it.
			if older.workloads[key] != nil && (!rolling[reader] || c.producer != nil) {
				u.add(newer.workloads[key], d.Secret, c, rolling[reader])
			}
		}
		if len(readers) == 0 || len(u.Workloads)+len(u.Followers)+len(u.Restarted) > 0 {
			for _, list := range []*[]string{&u.Workloads, &u.Followers, &u.Restarted} {
				slices.Sort(*list)
				*list = slices.Compact(*list)
			}
			found = append(found, u)
		}
	}
	return found
}

// add puts a reader in the list that says what will become of it.
func (u *Unrolled) add(w *workload, s *inventory.Secret, c difference, rollsNow bool) {
	use := w.uses[s.Source()]
	switch {
	case use == nil || use.copies != nil: // no restart gets a reader of a copy the original's value
		u.Workloads = append(u.Workloads, w.Title())
	case w.Followed && w.Follows.Has(s.Local()) && !use.reads[0].Ignored, w.IsReloadedFor(s):
		if c.reaches(use.reading) {
			u.Followers = append(u.Followers, w.Title())
		}
	case w.Restarter(s) != "":
		u.Restarted = append(u.Restarted, w.Title())
	case !rollsNow:
		u.Workloads = append(u.Workloads, w.Title())
	}
}
