package inventory

import (
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/shared/lazy"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// IsIssued reports whether a Certificate in the stream issues the Secret.
func (s *Secret) IsIssued() bool {
	return slices.ContainsFunc(s.Producers, func(p *Producer) bool { return IsCertificate(p.Object) })
}

var tlsName = lazy.Regexp(`\b(tls|ssl|crt|certs?|certificates?)\b`)

// HoldsTLS reports whether the Secret holds a certificate of its reader's own.
// A change to this rule changes the mode of releases under --tls-lock.
func (s *Secret) HoldsTLS() bool {
	if s.Kind != refs.Secret {
		return false
	}
	// Of a Secret that is not in the stream, the name is all that there is to go by.
	isNamedSo := !s.InStream() && tlsName().MatchString(s.Name) && !strings.HasSuffix(s.Name, "."+config.SuffixCACert)
	return isNamedSo || s.IsIssued() || s.Content().Has(refs.TLSCert)
}

// ServesTLS reports whether the reference gives its workload a certificate of its own.
func (r *Read) ServesTLS() bool {
	return slices.Contains(r.Keys, refs.TLSCert) || r.ReadsMoreThanCA() && r.Secret.HoldsTLS()
}
