package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	_ "crypto/sha1" // registers the hash
	"crypto/x509"
	"errors"
	"slices"
)

// NamesAsIssuer reports whether c gives the subject of ca as its issuer.
func (c Certificate) NamesAsIssuer(ca Certificate) bool { return bytes.Equal(c.issuer, ca.subject) }

// IssuedBy reports whether c names ca as its issuer, and is signed with its key.
// Where Go lacks the algorithm, the name decides.
func (c Certificate) IssuedBy(ca Certificate) bool {
	return c.NamesAsIssuer(ca) && !c.isSignedByAnother(ca.key)
}

// Verifies reports whether a client that trusts c accepts the issuer of a
// server's chain. Dates and names of hosts are not looked at.
func (c Certificate) Verifies(chain []Certificate) bool {
	return slices.ContainsFunc(chain, func(link Certificate) bool { return link.Equal(c) || link.IssuedBy(c) })
}

// scheme is a signature algorithm. RSA-PSS has its hash in its parameters.
type scheme struct {
	family family
	hash   crypto.Hash
}

var schemes = map[string]scheme{
	"1.2.840.113549.1.1.5":  {rsaFamily, crypto.SHA1},
	"1.2.840.113549.1.1.11": {rsaFamily, crypto.SHA256},
	"1.2.840.113549.1.1.12": {rsaFamily, crypto.SHA384},
	"1.2.840.113549.1.1.13": {rsaFamily, crypto.SHA512},
	oidRSAPSS:               {family: rsaFamily},
	"1.2.840.10045.4.1":     {ecFamily, crypto.SHA1},
	"1.2.840.10045.4.3.2":   {ecFamily, crypto.SHA256},
	"1.2.840.10045.4.3.3":   {ecFamily, crypto.SHA384},
	"1.2.840.10045.4.3.4":   {ecFamily, crypto.SHA512},
	"1.3.101.112":           {family: ed25519Family},
}

// isSignedByAnother reports whether key is proven not to have signed c.
func (c Certificate) isSignedByAnother(key publicKey) bool {
	scheme, family := schemes[c.signedWith.oid], families[key.oid]
	switch {
	case scheme.family == unknownFamily || family == unknownFamily:
		return false
	case scheme.family != family:
		return true
	case family == ed25519Family:
		return len(key.bits) == ed25519.PublicKeySize && !ed25519.Verify(key.bits, c.signed, c.signature)
	case family == ecFamily:
		// A point lies on one curve only, so explicit parameters need no reading.
		return slices.ContainsFunc([]elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()}, func(curve elliptic.Curve) bool {
			public, err := ecdsa.ParseUncompressedPublicKey(curve, key.bits)
			return err == nil && !ecdsa.VerifyASN1(public, c.digest(scheme.hash), c.signature)
		})
	}
	public, err := x509.ParsePKCS1PublicKey(key.bits)
	switch {
	case err != nil || public.N.BitLen() > maxRSABits:
		return false
	case c.signedWith.oid != oidRSAPSS:
		return errors.Is(rsa.VerifyPKCS1v15(public, scheme.hash, c.digest(scheme.hash), c.signature), rsa.ErrVerification)
	}
	return !slices.ContainsFunc([]crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512, crypto.SHA224, crypto.SHA1}, func(hash crypto.Hash) bool {
		return !errors.Is(rsa.VerifyPSS(public, hash, c.digest(hash), c.signature, nil), rsa.ErrVerification)
	})
}

// maxRSABits is OpenSSL's limit. A larger key would only cost time.
const maxRSABits = 16384

func (c Certificate) digest(hash crypto.Hash) []byte {
	h := hash.New()
	h.Write(c.signed)
	return h.Sum(nil)
}
