package roll

import (
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/digest"
)

const (
	// maxKeys keeps a baseline small: past it, one digest stands for all keys.
	maxKeys = 64
	// folded holds that digest. It is not a legal key.
	folded = "*"
)

// Entry is a baseline's record of one object. There is a digest for each key,
// so that reading more or fewer keys is not taken for a change, and hides none.
type Entry struct {
	// Absent means that the pods have not seen the object.
	Absent bool `json:"absent,omitempty"`
	// All means that a key which Keys leaves out did not exist.
	All bool `json:"all,omitempty"`
	// Keys holds salted digests, and "" for a key that is read but missing.
	Keys map[string]string `json:"keys,omitempty"`
	// Changed is when the content was written.
	Changed time.Time `json:"changed,omitzero"`
}

func entryOf(salt []byte, reading Reading, object *cluster.Object) Entry {
	if object == nil {
		return Entry{Absent: true}
	}
	entry := Entry{All: reading.All, Keys: map[string]string{}, Changed: object.Written}
	if !reading.All {
		for _, key := range reading.Keys {
			entry.Keys[key] = ""
		}
	}
	for key, value := range object.Data {
		if reading.reads(key) {
			h := digest.New(salt, "keyturn/baseline/v1")
			h.Add(reading.ID.String(), key, string(value))
			entry.Keys[key] = h.Hex()[:digestDigits]
		}
	}
	if reading.All && len(entry.Keys) > maxKeys {
		h := digest.New(salt, "keyturn/baseline-keys/v1")
		h.AddMap(entry.Keys)
		entry.Keys = map[string]string{folded: h.Hex()[:digestDigits]}
	}
	return entry
}

func (e Entry) isFolded() bool { return e.Keys[folded] != "" }

// knows reports whether the entry says what the key held, or that it was missing.
func (e Entry) knows(key string) bool {
	_, listed := e.Keys[key]
	return listed || e.All && !e.isFolded()
}

// changedKeys returns the keys that both entries know, and know differently.
func changedKeys(before, after Entry) []string {
	if before.All && after.All && before.isFolded() != after.isFolded() {
		return []string{folded}
	}
	if before.isFolded() != after.isFolded() {
		return nil
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before.Keys)), maps.Keys(after.Keys))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		return !before.knows(key) || !after.knows(key) || before.Keys[key] == after.Keys[key]
	})
}
