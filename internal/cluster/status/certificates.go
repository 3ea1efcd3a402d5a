package status

import (
	"fmt"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Issued returns the Secrets that cert-manager wrote in the namespace, and that
// a pod reads or a CA is published from. Any other may be left over and harmless.
func Issued(inv *cluster.Inventory) []cluster.Meta {
	mounted := inv.Mounted()
	return inv.Select(func(m cluster.Meta) bool {
		// What copies a Secret from another namespace tends to copy its annotations too.
		isOwn := m.Kind == string(refs.Secret) && m.CertificateName != "" && !m.Replicated && m.Owner == ""
		return isOwn && (mounted[m.ID()] || m.PublishCA != "")
	})
}

// Unrenewed returns a problem for each of Issued that no Certificate names.
func Unrenewed(issued []cluster.Meta, certificates []cluster.Certificate) (problems []cluster.Problem) {
	for _, secret := range issued {
		if !slices.ContainsFunc(certificates, func(c cluster.Certificate) bool { return c.SecretName == secret.Name }) {
			problems = append(problems, cluster.Problem{Object: secret.Identity, Reason: cluster.CertificateGone, Message: fmt.Sprintf(
				"its Certificate, %q, is gone, so nothing renews it; bring that back (for keyturn's own, pass --tls), "+
					"or move its readers to another Secret and delete it", secret.CertificateName)})
		}
	}
	return problems
}
