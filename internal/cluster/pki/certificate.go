// Package pki reads certificates and keys as leniently as the servers that load
// them. crypto/x509 refuses much that OpenSSL accepts, so its errors say nothing
// about whether a pod would start. No function here returns an error, since a
// parser's message can quote its input.
package pki

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"time"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// Certificate is an X.509 certificate.
type Certificate struct {
	// Raw is the certificate in DER, and nothing else.
	Raw                 []byte
	NotBefore, NotAfter time.Time

	subject, issuer []byte
	key             publicKey
	// signed is the part of Raw that signature covers.
	signed, signature []byte
	signedWith        algorithm
}

// Equal reports whether two certificates are the same, byte for byte.
func (c Certificate) Equal(other Certificate) bool { return bytes.Equal(c.Raw, other.Raw) }

// PEM returns the certificate as one PEM block without headers.
func (c Certificate) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
}

// Fingerprint returns the SHA-256 of the certificate, in hex.
func (c Certificate) Fingerprint() string {
	sum := sha256.Sum256(c.Raw)
	return hex.EncodeToString(sum[:])
}

// Parse returns the certificates in PEM or DER data, in order, and skips all else.
func Parse(data []byte) []Certificate {
	var found []Certificate
	for _, b := range certificateBlocks(data) {
		if c, ok := b.certificate(); ok {
			found = append(found, c)
		}
	}
	return found
}

// Unreadable counts what claims to be a certificate in data, and Parse skips.
func Unreadable(data []byte) int { return len(certificateBlocks(data)) - len(Parse(data)) }

func (b block) certificate() (Certificate, bool) {
	rest := cryptobyte.String(b.der)
	var raw cryptobyte.String
	if !rest.ReadASN1Element(&raw, asn1.SEQUENCE) {
		return Certificate{}, false
	}
	if b.label == trustedLabel && !rest.Empty() {
		// OpenSSL's trust settings follow. Without them, a certificate that
		// they reject would pass for a trusted one.
		var settings cryptobyte.String
		if !rest.ReadASN1(&settings, asn1.SEQUENCE) || !settings.SkipOptionalASN1(asn1.SEQUENCE) || settings.PeekASN1Tag(tagged(0)) {
			return Certificate{}, false
		}
	}
	c := Certificate{Raw: raw}
	ok := rest.Empty() && c.read(raw)
	return c, ok
}

// read checks the structure that RFC 5280 gives, but not the values in it.
func (c *Certificate) read(der cryptobyte.String) bool {
	var whole, signed, fields, validity cryptobyte.String
	if !der.ReadASN1(&whole, asn1.SEQUENCE) || !whole.ReadASN1Element(&signed, asn1.SEQUENCE) ||
		!c.signedWith.read(&whole) || !readBits(&whole, &c.signature) || !whole.Empty() {
		return false
	}
	c.signed = signed
	return signed.ReadASN1(&fields, asn1.SEQUENCE) &&
		fields.SkipOptionalASN1(tagged(0)) && // version
		fields.SkipASN1(asn1.INTEGER) && // serialNumber
		fields.SkipASN1(asn1.SEQUENCE) && // signature
		fields.ReadASN1Bytes(&c.issuer, asn1.SEQUENCE) &&
		fields.ReadASN1(&validity, asn1.SEQUENCE) &&
		readTime(&validity, &c.NotBefore) && readTime(&validity, &c.NotAfter) && validity.Empty() &&
		fields.ReadASN1Bytes(&c.subject, asn1.SEQUENCE) &&
		c.key.read(&fields) &&
		fields.SkipOptionalASN1(asn1.Tag(1).ContextSpecific()) && // issuerUniqueID
		fields.SkipOptionalASN1(asn1.Tag(2).ContextSpecific()) && // subjectUniqueID
		fields.SkipOptionalASN1(tagged(3)) && // extensions
		fields.Empty()
}

func tagged(n asn1.Tag) asn1.Tag { return n.Constructed().ContextSpecific() }

func readBits(s *cryptobyte.String, out *[]byte) bool {
	var bits cryptobyte.String
	if !s.ReadASN1(&bits, asn1.BIT_STRING) || !bits.Skip(1) { // The first byte counts the unused bits.
		return false
	}
	*out = bits
	return true
}

func readTime(s *cryptobyte.String, out *time.Time) bool {
	if s.PeekASN1Tag(asn1.UTCTime) {
		return s.ReadASN1UTCTime(out)
	}
	// Unlike cryptobyte, time.Parse accepts fractions of a second.
	var text []byte
	if !s.ReadASN1Bytes(&text, asn1.GeneralizedTime) {
		return false
	}
	var err error
	*out, err = time.Parse("20060102150405Z0700", string(text))
	return err == nil
}
