package pki

import (
	"bytes"
	"encoding/pem"
	"regexp"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const trustedLabel = "TRUSTED CERTIFICATE"

// block is one object in a file.
type block struct {
	// label is the PEM type, or "" in a DER file.
	label string
	der   []byte
	// encrypted marks a PEM block whose headers name a cipher.
	encrypted bool
	// cut means that the object begins and does not end.
	cut bool
}

var beginLine = regexp.MustCompile(`(?m)^-----BEGIN ([^\r\n]*?)-----`)

// blocks splits a PEM or DER file. Unlike pem.Decode, it also returns the
// blocks that are broken.
func blocks(data []byte) []block {
	if startsDER(data) {
		return derBlocks(data)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	begins := beginLine.FindAllSubmatchIndex(data, -1)
	found := make([]block, len(begins))
	for i, at := range begins {
		end := len(data)
		if i+1 < len(begins) {
			end = begins[i+1][0]
		}
		found[i] = block{label: string(data[at[2]:at[3]]), cut: true}
		if decoded, _ := pem.Decode(data[at[0]:end]); decoded != nil {
			found[i].der, found[i].encrypted = decoded.Bytes, decoded.Headers["DEK-Info"] != ""
			found[i].cut = !found[i].encrypted && isCut(decoded.Bytes)
		}
	}
	return found
}

func certificateBlocks(data []byte) []block {
	return slices.DeleteFunc(blocks(data), func(b block) bool {
		return !slices.Contains([]string{"", "CERTIFICATE", "X509 CERTIFICATE", trustedLabel}, b.label)
	})
}

// startsDER tells DER from text that starts with the digit 0, which is also the
// tag of a SEQUENCE: within its first bytes DER has a length or a tag that is
// no printable character.
func startsDER(data []byte) bool {
	return len(data) > 2 && data[0] == byte(asn1.SEQUENCE) &&
		(data[1] >= 0x80 && data[1] <= 0x84 || data[2] == byte(asn1.INTEGER))
}

func derBlocks(data cryptobyte.String) (found []block) {
	for startsDER(data) {
		var element cryptobyte.String
		if rest := data; !data.ReadASN1Element(&element, asn1.SEQUENCE) {
			return append(found, block{der: rest, cut: isCut(rest)})
		}
		found = append(found, block{der: element})
	}
	return found
}

// isCut reports whether der is shorter than its own header says.
func isCut(der []byte) bool {
	if len(der) < 2 {
		return true
	}
	if der[0] != byte(asn1.SEQUENCE) {
		return false
	}
	length, content := uint64(der[1]), der[2:]
	if length >= 0x80 {
		size := int(length - 0x80)
		if size > len(content) {
			return true
		}
		length = 0
		for _, digit := range content[:size] {
			length = length<<8 | uint64(digit)
		}
		content = content[size:]
	}
	return length > uint64(len(content))
}

// endsInBeginLine reports whether a PEM file stops within the first line of a
// further certificate.
func endsInBeginLine(data []byte) bool {
	whole, last := []byte("-----BEGIN CERTIFICATE-----"), data[bytes.LastIndexByte(data, '\n')+1:]
	return len(last) > len("-----") && bytes.HasPrefix(whole, last)
}
