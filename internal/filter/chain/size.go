package chain

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
)

// maxRequest is the size in PEM above which cert-manager refuses to read a
// certificate request.
const maxRequest = 36500

// checkSize refuses a leaf whose request cert-manager would make and never read.
func checkSize(l leaf, spec cmapi.CertificateSpec) error {
	size := requestSize(spec)
	if size <= maxRequest {
		return nil
	}
	return fmt.Errorf("%s: the leaf %q would have %d DNS names and a request of about %d bytes, and cert-manager issues none over %d; "+
		"list the Services that serve TLS in %[1]s.services, or split them between several leaves", l.path, l.Name, len(spec.DNSNames), size, maxRequest)
}

// requestSize works out the size of the request in PEM. It errs on the small
// side, by a few bytes, so that no leaf is refused that could be issued.
func requestSize(spec cmapi.CertificateSpec) int {
	const (
		// frame is all but the key, the signature, the subject, the names and the usages.
		frame = 50
		// attribute is what a part of the subject takes besides its text.
		attribute = 11
	)
	der := frame + keyAndSignatureSize(spec.PrivateKey)
	for _, name := range slices.Concat(spec.DNSNames, spec.URIs) {
		der += 2 + len(name) + min(len(name)/128, 1)
	}
	for _, address := range spec.IPAddresses {
		if der += 2 + net.IPv4len; strings.Contains(address, ":") {
			der += net.IPv6len - net.IPv4len
		}
	}
	if spec.CommonName != "" {
		der += attribute + len(spec.CommonName)
	}
	if s := spec.Subject; s != nil {
		for _, text := range slices.Concat(s.Organizations, s.OrganizationalUnits, s.Countries, s.Localities, s.Provinces, s.StreetAddresses, s.PostalCodes) {
			der += attribute - 2 + len(text) // Several of one type share a header.
		}
	}
	der += 10 + 10*min(len(spec.Usages), 2)
	base64 := (der + 2) / 3 * 4
	return base64 + (base64+63)/64 + len("-----BEGIN CERTIFICATE REQUEST-----\n-----END CERTIFICATE REQUEST-----\n")
}

func keyAndSignatureSize(key *cmapi.CertificatePrivateKey) int {
	switch key.Algorithm {
	case cmapi.RSAKeyAlgorithm:
		return 2*cmp.Or(key.Size, 2048)/8 + 58
	case cmapi.Ed25519KeyAlgorithm:
		return 118
	}
	// A point and a signature have two numbers each.
	return 4*key.Size/8 + 44
}
