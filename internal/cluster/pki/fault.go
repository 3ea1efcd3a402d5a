package pki

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Fault says why no server could load the values of tls.crt and tls.key. It
// returns "" unless that is proven: one of them is empty, cut short or plainly
// something else, or the key is not the certificate's. A nil key is not checked.
func Fault(certificate, key []byte) string {
	chain := certificateBlocks(certificate)
	switch {
	case len(bytes.TrimSpace(certificate)) == 0:
		return "tls.crt is empty"
	case anyCut(chain) || endsInBeginLine(certificate):
		return "tls.crt is cut short or damaged"
	case len(chain) == 0 && !hasLabel(certificate, "PKCS7"), len(chain) > 0 && chain[0].isNoCertificate():
		return "tls.crt holds no certificate"
	case key == nil:
		return ""
	}
	keys := slices.DeleteFunc(blocks(key), func(b block) bool { return b.label != "" && !strings.Contains(b.label, "PRIVATE KEY") })
	switch {
	case len(bytes.TrimSpace(key)) == 0:
		return "tls.key is empty"
	case anyCut(keys):
		return "tls.key is cut short or damaged"
	case len(keys) == 0 && utf8.Valid(key) && !keyReference.Match(key):
		return "tls.key holds no private key"
	case len(keys) > 0 && len(chain) > 0 && mismatch(chain[0], keys):
		return "tls.crt does not match tls.key"
	}
	return ""
}

// keyReference matches what stands for a key that is kept in a device.
var keyReference = regexp.MustCompile(`^\s*(pkcs11|engine|store|handle|object):|-----BEGIN (PKCS#11|TSS)`)

func anyCut(blocks []block) bool {
	return slices.ContainsFunc(blocks, func(b block) bool { return b.cut })
}

func hasLabel(data []byte, label string) bool {
	return slices.ContainsFunc(blocks(data), func(b block) bool { return b.label == label })
}

// isNoCertificate is false for ASN.1 that this package does not understand,
// such as BER or PKCS #12, since a server may.
func (b block) isNoCertificate() bool {
	return !startsDER(b.der) || privateID(b.der).family != unknownFamily
}

// mismatch reports whether every one of keys is proven not to be the leaf's.
func mismatch(leaf block, keys []block) bool {
	var c Certificate
	if !c.read(leaf.der) {
		return false
	}
	return !slices.ContainsFunc(keys, func(key block) bool { return key.encrypted || !c.key.id().differs(privateID(key.der)) })
}
