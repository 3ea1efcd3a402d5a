// Package host is what the filter's programs take from their surroundings: input
// files, the hash key, and the Helm that runs them.
package host

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"keyturn.dev/keyturn/internal/filter/plan"
)

const (
	// HashKeyVariable holds the hash key, if no file is named.
	HashKeyVariable = "KEYTURN_HASH_KEY"
	// NoHashKeyVariable does what --no-hash-key does.
	NoHashKeyVariable = "KEYTURN_NO_HASH_KEY"
)

// HashKey returns the key in file or, if that is "", in the environment, without
// trailing white space. It returns nil if there is none.
func HashKey(file string) ([]byte, error) {
	key, from := []byte(os.Getenv(HashKeyVariable)), HashKeyVariable
	if file != "" {
		var err error
		if key, err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("cannot read the hash key: %w; check --hash-key-file", err)
		}
		from = file
	} else if len(key) == 0 {
		return nil, nil
	}
	// Going on without the key that was meant would rename every copy, and roll every pod.
	if key = bytes.TrimRight(key, " \t\r\n\v\f"); len(key) == 0 {
		return nil, fmt.Errorf("%w, since %s is blank; fill it or leave it out. %s", plan.ErrNoHashKey, from, plan.KeyChoices)
	}
	return key, nil
}

// NoHashKey returns what the environment says for the Config's NoHashKey, or nil.
func NoHashKey() (*bool, error) {
	text := os.Getenv(NoHashKeyVariable)
	if text == "" {
		return nil, nil
	}
	declined, err := strconv.ParseBool(text)
	if err != nil { // The text may be a key in the wrong variable.
		return nil, fmt.Errorf("%s is neither true nor false; set it to one of those, or unset it", NoHashKeyVariable)
	}
	return &declined, nil
}
