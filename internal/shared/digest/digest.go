// Package digest computes the hashes that name copies and stamp pod templates.
// A change to any of them would restart every user's pods, so none can change.
package digest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"maps"
	"slices"
)

// Hasher hashes a sequence of fields, each preceded by its length, so that no
// two sequences give the same bytes.
type Hasher struct{ hash hash.Hash }

// New starts SHA-256, or HMAC-SHA-256 if there is a key, with domain as its
// first field.
func New(key []byte, domain string) Hasher {
	h := Hasher{sha256.New()}
	if len(key) > 0 {
		h = Hasher{hmac.New(sha256.New, key)}
	}
	h.Add(domain)
	return h
}

// Add hashes fields.
func (h Hasher) Add(fields ...string) {
	var buffer []byte
	for _, field := range fields {
		buffer = binary.BigEndian.AppendUint64(buffer, uint64(len(field)))
		buffer = append(buffer, field...)
	}
	h.hash.Write(buffer)
}

// AddMap hashes each key and its value, keys in byte order.
func (h Hasher) AddMap(values map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		h.Add(key, values[key])
	}
}

// Hex returns the digest of the fields so far.
func (h Hasher) Hex() string { return hex.EncodeToString(h.hash.Sum(nil)) }
