package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/x509"
	encoding "encoding/asn1"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// algorithm is an AlgorithmIdentifier.
type algorithm struct {
	oid        string
	parameters []byte
}

func (a *algorithm) read(s *cryptobyte.String) bool {
	var fields cryptobyte.String
	var oid encoding.ObjectIdentifier
	if !s.ReadASN1(&fields, asn1.SEQUENCE) || !fields.ReadASN1ObjectIdentifier(&oid) {
		return false
	}
	a.oid, a.parameters = oid.String(), fields
	return true
}

// family is a kind of key. A key of one never fits a certificate of another.
type family int

const (
	unknownFamily family = iota
	rsaFamily
	ecFamily
	ed25519Family
	ed448Family
	dsaFamily
)

const oidRSAPSS = "1.2.840.113549.1.1.10"

var families = map[string]family{
	"1.2.840.113549.1.1.1": rsaFamily,
	oidRSAPSS:              rsaFamily,
	"1.2.840.10045.2.1":    ecFamily,
	"1.3.101.112":          ed25519Family,
	"1.3.101.113":          ed448Family,
	"1.2.840.10040.4.1":    dsaFamily,
}

// publicKey is a SubjectPublicKeyInfo.
type publicKey struct {
	algorithm
	bits []byte
}

func (k *publicKey) read(s *cryptobyte.String) bool {
	var fields cryptobyte.String
	return s.ReadASN1(&fields, asn1.SEQUENCE) && k.algorithm.read(&fields) && readBits(&fields, &k.bits) && fields.Empty()
}

// keyID is what a public and a private key have in common, however each is
// encoded. What could not be worked out is zero.
type keyID struct {
	family family
	value  []byte
}

// differs reports whether the two are proven to be of different keys.
func (k keyID) differs(other keyID) bool {
	if k.family == unknownFamily || other.family == unknownFamily {
		return false
	}
	return k.family != other.family || len(k.value) > 0 && len(other.value) > 0 && !bytes.Equal(k.value, other.value)
}

func (k publicKey) id() keyID {
	switch family := families[k.oid]; family {
	case rsaFamily:
		var fields cryptobyte.String
		bits := cryptobyte.String(k.bits)
		bits.ReadASN1(&fields, asn1.SEQUENCE)
		return modulusID(fields)
	case ecFamily:
		return pointID(k.bits)
	default:
		return keyID{family, k.bits}
	}
}

// modulusID reads the integer at the start of fields.
func modulusID(fields cryptobyte.String) keyID {
	var modulus []byte
	fields.ReadASN1Bytes(&modulus, asn1.INTEGER)
	return keyID{rsaFamily, bytes.TrimLeft(modulus, "\x00")}
}

// pointID takes a point's X, which its compressed and its full form both have.
func pointID(point []byte) keyID {
	if len(point) < 2 {
		return keyID{family: ecFamily}
	}
	x := point[1:]
	if point[0] >= 4 {
		x = x[:len(x)/2]
	}
	return keyID{ecFamily, x}
}

// privateID reads a private key in PKCS #8, PKCS #1 or SEC 1.
func privateID(der cryptobyte.String) keyID {
	var fields cryptobyte.String
	if whole := der; !whole.ReadASN1(&fields, asn1.SEQUENCE) || !fields.SkipASN1(asn1.INTEGER) {
		return keyID{}
	}
	switch {
	case fields.PeekASN1Tag(asn1.SEQUENCE):
		return pkcs8ID(der, fields)
	case fields.PeekASN1Tag(asn1.OCTET_STRING):
		return sec1ID(der, fields)
	}
	// OpenSSL's own form of a DSA key starts alike, and has five integers.
	rest := fields
	for range 8 {
		if !rest.SkipASN1(asn1.INTEGER) {
			return keyID{}
		}
	}
	return modulusID(fields)
}

func pkcs8ID(der, fields cryptobyte.String) keyID {
	var a algorithm
	var inner cryptobyte.String
	if !a.read(&fields) || !fields.ReadASN1(&inner, asn1.OCTET_STRING) {
		return keyID{}
	}
	family := families[a.oid]
	if family == ecFamily || family == ed25519Family {
		switch key, _ := x509.ParsePKCS8PrivateKey(der); key := key.(type) {
		case *ecdsa.PrivateKey:
			return ecdsaID(key)
		case ed25519.PrivateKey:
			return keyID{family, key[ed25519.SeedSize:]}
		}
	}
	var key cryptobyte.String
	if whole := inner; whole.ReadASN1(&key, asn1.SEQUENCE) && key.SkipASN1(asn1.INTEGER) {
		switch family {
		case rsaFamily:
			return modulusID(key)
		case ecFamily:
			return sec1ID(inner, key)
		}
	}
	return keyID{family: family}
}

// sec1ID works the point out if Go knows the curve, and else takes the one
// that the key carries.
func sec1ID(der, fields cryptobyte.String) keyID {
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return ecdsaID(key)
	}
	var public cryptobyte.String
	var point []byte
	if fields.SkipASN1(asn1.OCTET_STRING) && fields.SkipOptionalASN1(tagged(0)) && fields.ReadASN1(&public, tagged(1)) {
		readBits(&public, &point)
	}
	return pointID(point)
}

func ecdsaID(key *ecdsa.PrivateKey) keyID {
	point, _ := key.PublicKey.Bytes() // Without a point, nothing is proven.
	return pointID(point)
}
