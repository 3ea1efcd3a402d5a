// Package clustertest makes the objects and certificates that the cluster
// side's tests start from.
package clustertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"
)

const lifetime = 90 * 24 * time.Hour

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Certificate, Key string
	Expires          time.Time

	parsed *x509.Certificate
	signer *ecdsa.PrivateKey
}

// NewCA makes a self-signed CA.
func NewCA(t testing.TB, name string) Pair {
	t.Helper()
	return sign(t, name, newKey(t), nil, time.Now(), lifetime)
}

// Renewed makes a new certificate for a CA's own key.
func (p Pair) Renewed(t testing.TB) Pair {
	t.Helper()
	return sign(t, p.parsed.Subject.CommonName, p.signer, nil, time.Now(), lifetime)
}

// Issue makes a leaf.
func (p Pair) Issue(t testing.TB, name string) Pair {
	t.Helper()
	return p.IssueAt(t, name, time.Now(), lifetime)
}

// IssueAt makes a leaf that is valid from a time, for a period.
func (p Pair) IssueAt(t testing.TB, name string, from time.Time, period time.Duration) Pair {
	t.Helper()
	return sign(t, name, newKey(t), &p, from, period)
}

// Data gives the keys and values of a TLS Secret, in turn.
func (p Pair) Data(ca Pair) []string {
	return []string{"tls.crt", p.Certificate, "tls.key", p.Key, "ca.crt", ca.Certificate}
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	return key
}

func sign(t testing.TB, name string, key *ecdsa.PrivateKey, issuer *Pair, from time.Time, period time.Duration) Pair {
	t.Helper()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: from.Add(period),
		BasicConstraintsValid: true, IsCA: issuer == nil,
	}
	if issuer == nil {
		issuer = &Pair{parsed: template, signer: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, key.Public(), issuer.signer)
	Must(t, err)
	parsed, err := x509.ParseCertificate(der)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	return Pair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		Expires:     parsed.NotAfter, parsed: parsed, signer: key,
	}
}
