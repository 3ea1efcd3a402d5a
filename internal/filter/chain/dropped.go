package chain

import (
	"cmp"
	"fmt"
	"slices"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// WarnOfDropped speaks up about each Secret that has the name of one of the
// release's leaves, that a workload reads, and that nothing in the stream
// provides. cert-manager leaves such a Secret behind, so all works until it expires.
func WarnOfDropped(inv *inventory.Inventory, c config.Config) (warnings []string) {
	for _, s := range inv.Secrets {
		if s.Kind != refs.Secret || s.InStream() || s.Producers != nil {
			continue
		}
		readers := slices.Clone(s.IgnoredBy)
		for _, r := range s.Reads {
			readers = append(readers, r.Workload)
		}
		// Whoever lists it by hand knows that it comes from elsewhere.
		at := slices.IndexFunc(readers, func(w *inventory.Workload) bool {
			return isLeafName(s.Name, cmp.Or(c.Release, w.Label(instanceLabel)), c.TLS) && !slices.Contains(w.Follow.Names, s.Local())
		})
		if at >= 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%s: it reads %q, the Secret of one of keyturn's leaves, but no Certificate in the stream renews that, so it will expire; "+
					"pass --tls, or point the chart at another Secret. If it is renewed from elsewhere, list it in the workload's %s",
				readers[at].Place(), s.Name, marks.Follow))
		}
	}
	return warnings
}

func isLeafName(secret, release string, tls config.TLS) bool {
	return release != "" && secret == Name(release, config.DefaultLeaf) || slices.ContainsFunc(tls.Certificates, func(c config.Certificate) bool {
		return secret == c.SecretName || release != "" && c.SecretName == "" && secret == Name(release, c.Name)
	})
}
