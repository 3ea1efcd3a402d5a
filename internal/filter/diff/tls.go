package diff

import (
	"fmt"
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// addTLSHazards covers what matters whether or not a workload rolls.
func (r *Result) addTLSHazards(older, newer *side) {
	for _, key := range slices.SortedFunc(maps.Keys(newer.workloads), compareKeys) {
		now := newer.workloads[key]
		if slices.ContainsFunc(now.Reads, func(read *inventory.Read) bool { return losesCertificate(older, read.Secret) }) {
			r.addHazard(now.named, "still reads a Secret whose Certificate goes, so nothing will renew it and it will expire; "+
				"keep the Certificate (for keyturn's own, pass `--tls`), or point the chart at another Secret")
		}
	}
	// Every object of a render has the same stamp, so the first workload stands for all.
	for _, key := range slices.SortedFunc(maps.Keys(newer.workloads), compareKeys) {
		was, now := older.workloads[key], newer.workloads[key]
		if was == nil || now.Kind != "StatefulSet" {
			continue
		}
		if before, after := older.tlsMode(was), newer.tlsMode(now); before != "" && after != "" && before != after {
			r.addHazard(now.named, fmt.Sprintf("is locked to TLS %q and would get %q, so the cluster will refuse the upgrade; "+
				"to switch on purpose, upgrade once without `--tls-lock`", stream.Printable(before), stream.Printable(after)))
			return
		}
	}
}

func losesCertificate(older *side, now *inventory.Secret) bool {
	was := older.Inventory.Lookup(now.ID)
	return was != nil && was.IsIssued() && now.Producers == nil && !now.InStream()
}

func (s *side) tlsMode(w *workload) string {
	if s.asIs || s.TLSMode == "" {
		return w.Annotation(marks.TLSMode)
	}
	return s.TLSMode
}
