package roll

import (
	"bytes"
	"crypto/tls"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// certificateFault says why a server could not load what the workload reads of
// a TLS Secret, or returns "".
func certificateFault(reading Reading, object *cluster.Object) string {
	certificate, isTLS := object.Data[refs.TLSCert]
	if !isTLS || !reading.reads(refs.TLSCert) && !reading.reads(refs.TLSKey) {
		return ""
	}
	parsed, intact := cluster.ParseCertificates(certificate)
	// A chain that was cut short ends in a block that PEM decoders pass over.
	if !intact || len(parsed) == 0 || len(parsed) != bytes.Count(certificate, []byte("-----BEGIN CERTIFICATE-----")) {
		return "tls.crt is not a PEM certificate"
	}
	key, hasKey := object.Data[refs.TLSKey]
	if !hasKey || isEncrypted(key) {
		return ""
	}
	if _, err := tls.X509KeyPair(certificate, key); err != nil {
		return "tls.crt does not match tls.key"
	}
	return ""
}

// isEncrypted recognises a key under a passphrase, which cannot be compared.
func isEncrypted(key []byte) bool {
	return bytes.Contains(key, []byte("BEGIN ENCRYPTED PRIVATE KEY")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED"))
}

// expiry returns when the certificate that the workload reads runs out, or
// zero. A bundle of CAs is of use for as long as any of them is.
func expiry(reading Reading, object *cluster.Object) (expires time.Time) {
	if reading.reads(refs.TLSCert) {
		if chain, _ := cluster.ParseCertificates(object.Data[refs.TLSCert]); len(chain) > 0 {
			return chain[0].NotAfter
		}
	}
	if reading.reads(refs.CACert) {
		authorities, _ := cluster.ParseCertificates(object.Data[refs.CACert])
		for _, authority := range authorities {
			expires = latest(expires, authority.NotAfter)
		}
	}
	return expires
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
