package cluster

import (
	"crypto/x509"
	"encoding/pem"
)

// ParseCertificates returns the certificates in PEM data, skipping all else,
// and whether every block that claims to be one is. It gives no error, since a
// parser's message can quote its input.
func ParseCertificates(data []byte) (certificates []*x509.Certificate, intact bool) {
	intact = true
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		} else {
			intact = false
		}
	}
	return certificates, intact
}
