package view

import (
	"strings"

	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/render"
)

// MaskHashes writes x for each digit of a report's hashes. Made without a key,
// they would let whoever sees the report test guesses at a Secret.
func MaskHashes(r *render.Report) {
	maskCopy := func(name *string) {
		if stem, suffix, isCopy := copies.Split(*name); isCopy {
			*name = copies.Name(stem, masked(suffix))
		}
	}
	for i := range r.Secrets {
		maskCopy(&r.Secrets[i].Copy)
	}
	for i := range r.Workloads {
		w := &r.Workloads[i]
		w.TLSHash, w.EncryptedHash, w.ContentHash = masked(w.TLSHash), masked(w.EncryptedHash), masked(w.ContentHash)
		for j := range w.Copies {
			maskCopy(&w.Copies[j])
		}
	}
}

func masked(hash string) string { return strings.Repeat("x", len(hash)) }
