// Package host is what the filter's programs take from their surroundings: input
// files, the hash key, and the quirks of running as a Helm 4 plugin.
package host

import (
	"bytes"
	"fmt"
	"os"
)

// HashKeyVariable holds the hash key, if no file is named.
const HashKeyVariable = "KEYTURN_HASH_KEY"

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
	// Going on without the key would rename every copy, and roll every pod.
	if key = bytes.TrimRight(key, " \t\r\n\v\f"); len(key) == 0 {
		return nil, fmt.Errorf("the hash key in %s is blank; put a key there, such as the output of: openssl rand -hex 32", from)
	}
	return key, nil
}
