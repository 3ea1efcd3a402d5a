package plan

import (
	"errors"
	"fmt"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// ErrNoHashKey is the refusal to write an unkeyed hash of a Secret unasked.
var ErrNoHashKey = errors.New("there is no hash key")

// KeyChoices gives both ways on from ErrNoHashKey.
const KeyChoices = `Choose one:
  - Make a key with "openssl rand -hex 32 >keyturn.key", and keep it. Pass --hash-key-file keyturn.key, or put its text in KEYTURN_HASH_KEY.
  - Accept that risk, and keep the names that earlier runs without a key gave: --no-hash-key, KEYTURN_NO_HASH_KEY=true, or noHashKey: true in the Config.`

// LacksKeyChoice reports whether the user has neither given a key nor declined one.
func (p *Plan) LacksKeyChoice() bool { return len(p.hashKey) == 0 && !*p.Config.NoHashKey }

// CheckKey refuses a plan whose output could be used to test guesses at a Secret.
// Hashes of ConfigMaps, of ciphertext and of a Certificate's spec need no key.
func (p *Plan) CheckKey() error {
	if !p.LacksKeyChoice() {
		return nil
	}
	hashed := map[string]bool{}
	for _, w := range p.Workloads {
		for _, stamp := range w.Stamps {
			for part := range stamp.Parts {
				if part.What != Issuance && part.What != Ciphertext {
					hashed[part.Secret.String()] = true
				}
			}
		}
	}
	for _, d := range p.Decisions {
		if d.Kind == refs.Secret && (d.Copy != "" || hashed[d.Source().String()]) {
			return fmt.Errorf("%w, so anyone who may read a pod could test guesses at the Secret %q against its hash. %s", ErrNoHashKey, d.Name, KeyChoices)
		}
	}
	return nil
}
