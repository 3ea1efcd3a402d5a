package chain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cert-manager/cert-manager/pkg/apis/certmanager"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// leafIssuer is the Config's issuer, else the chain's own.
func (b builder) leafIssuer() cmmeta.IssuerReference {
	ref := b.tls.IssuerRef
	if ref == nil {
		return b.ownIssuer(config.SuffixCA)
	}
	return cmmeta.IssuerReference{Name: ref.Name, Kind: cmp.Or(ref.Kind, cmapi.IssuerKind), Group: cmp.Or(ref.Group, certmanager.GroupName)}
}

// outsideIssuer returns the Config's issuer if it is in the stream and of one of
// the types, or nil.
func (b builder) outsideIssuer(types ...string) *stream.Object {
	ref := b.leafIssuer()
	issuer := b.find(refs.GroupKind{Group: ref.Group, Kind: ref.Kind}, ref.Name)
	if b.tls.IssuerRef == nil || issuer == nil || !slices.ContainsFunc(types, func(t string) bool { return issuer.Get("spec", t).Exists() }) {
		return nil
	}
	return issuer
}

// checkIssuable refuses a leaf that its issuer could never issue, or that no
// client would then accept.
func (b builder) checkIssuable(l leaf, spec cmapi.CertificateSpec) error {
	switch limit := caDuration - caMargin; {
	case b.tls.IssuerRef == nil && l.duration >= limit:
		return fmt.Errorf("%s.duration: the CA lasts %s and must outlast each leaf; use less than %s",
			l.path, config.FormatDuration(caDuration), config.FormatDuration(limit))
	case b.tls.IssuerRef == nil && l.CommonName == b.name(config.SuffixCA):
		return fmt.Errorf("%s.commonName: %q is the CA's, so clients would take the leaf for self-signed; choose another", l.path, l.CommonName)
	case b.acme != nil && slices.ContainsFunc(spec.DNSNames, isBare):
		return fmt.Errorf("%s: %s is an ACME issuer, which cannot validate Service names or localhost; %s", l.path, stream.Printable(b.acme.Title()), publicNamesOnly)
	case b.acme != nil && l.CommonName != "" && !slices.Contains(slices.Concat(spec.DNSNames, spec.IPAddresses), l.CommonName):
		return fmt.Errorf("%s.commonName: %s is an ACME issuer, which needs the common name among the leaf's names; leave it out, or use one of dnsNames",
			l.path, stream.Printable(b.acme.Title()))
	}
	return checkSize(l, spec)
}

const publicNamesOnly = "set services: [] and localhost: false, and list dnsNames"

// isBare reports whether a name has no domain, as localhost and the shortest
// name of each Service.
func isBare(name string) bool { return !strings.Contains(strings.TrimPrefix(name, "*."), ".") }

func (b builder) acmeGivesNoCA() string {
	return stream.Printable(b.acme.Title()) + " is an ACME issuer, which writes no ca.crt; have the chart use the system's CAs"
}

// noteNames says what an issuer that keyturn cannot look into has to allow.
func (b builder) noteNames(l leaf, certificate *stream.Object) []string {
	var bare []string
	for _, name := range certificate.Get("spec", "dnsNames").Items() {
		if isBare(name.Text()) && !strings.HasPrefix(name.Text(), "*") {
			bare = append(bare, name.Text())
		}
	}
	if bare == nil || b.tls.IssuerRef == nil || b.outsideIssuer("ca", "selfSigned") != nil {
		return nil
	}
	// Of many, localhost is the one to show.
	if at := slices.Index(bare, "localhost"); at > 0 {
		bare[0], bare[at] = bare[at], bare[0]
	}
	ref := b.leafIssuer()
	return []string{fmt.Sprintf("%s/%s must allow the names of %s, such as %s. A public CA will not; if it is one, then in %s %s",
		stream.Printable(ref.Kind), ref.Name, l.Name, stream.Printable(strings.Join(bare[:min(len(bare), 3)], ", ")), l.path, publicNamesOnly)}
}
