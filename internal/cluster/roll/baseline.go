package roll

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/digest"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

const (
	// BaselineKey is the one key of a baseline Secret.
	BaselineKey = "baseline"
	// SaltSize is the length of a salt in bytes.
	SaltSize = 32

	formatVersion = 1
	digestDigits  = 32
	tagDigits     = 8
)

// Baseline is what a workload's pods are taken to have read. It is stored in
// clusters, so its JSON and its digests cannot change.
type Baseline struct {
	Version int    `json:"version"`
	Salt    []byte `json:"salt"`
	// Rolls counts all rolls, and Streak those in a row that each came on the
	// heels of the one before.
	Rolls    int       `json:"rolls"`
	Streak   int       `json:"streak,omitempty"`
	RolledAt time.Time `json:"rolledAt,omitzero"`
	// Objects is keyed by "secret/NAME" or "configmap/NAME".
	Objects map[string]Entry `json:"objects"`
}

// BaselineName names the Secret that holds a workload's baseline.
func BaselineName(workload cluster.Key) marks.Name {
	name := "keyturn." + strings.ToLower(workload.Kind) + "." + workload.Name
	if limit := validation.DNS1123SubdomainMaxLength; len(name) > limit {
		h := digest.New(nil, "keyturn/baseline-name/v1")
		h.Add(name)
		name = strings.TrimRight(name[:limit-digestDigits-1], ".-") + "-" + h.Hex()[:digestDigits]
	}
	return marks.Name{Kind: refs.Secret, Name: name}
}

// ErrNewerBaseline means that a later keyturn wrote the baseline.
var ErrNewerBaseline = errors.New("it was written by a newer keyturn; upgrade this one")

// ParseBaseline is the inverse of Encode.
func ParseBaseline(data []byte) (*Baseline, error) {
	var b Baseline
	// A field of the wrong type does not keep the version from being read.
	err := json.Unmarshal(data, &b)
	switch {
	case b.Version > formatVersion:
		return nil, ErrNewerBaseline
	case err != nil || b.Version != formatVersion || len(b.Salt) != SaltSize:
		return nil, fmt.Errorf("its key %q is damaged", BaselineKey)
	}
	return &b, nil
}

// Encode gives the value of BaselineKey. Equal baselines give equal bytes.
func (b Baseline) Encode() []byte {
	data, err := json.Marshal(b)
	if err != nil {
		panic(err) // Only a time beyond the year 9999 could do it.
	}
	return data
}

// liveHash is the mark of roll number Rolls. It starts with a tag that depends
// on the count alone, by which a roll that was made but not recorded is known
// even after the content has moved on.
func (b Baseline) liveHash() string {
	h := digest.New(b.Salt, "keyturn/live-hash/v1")
	h.Add(strconv.Itoa(b.Rolls))
	tag := h.Hex()[:tagDigits]
	for _, name := range slices.Sorted(maps.Keys(b.Objects)) {
		keys := b.Objects[name].Keys
		h.Add(name, strconv.Itoa(len(keys)))
		h.AddMap(keys)
	}
	return tag + h.Hex()[:digestDigits-tagDigits]
}
