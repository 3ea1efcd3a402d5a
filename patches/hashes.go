package patches

import (
	"cmp"

	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// stampHashes puts the TLS hash and the encrypted hash on pod templates. They
// are quoted, since YAML reads a hash such as 1234567e89 as a number.
func stampHashes(p *plan.Plan) error {
	for _, w := range p.Workloads {
		for _, s := range w.Stamps {
			err := cmp.Or(
				setOrRemove(s.Annotations.Get(marks.TLSHash), s.TLSHash, stream.Quoted),
				setOrRemove(s.Annotations.Get(marks.EncryptedHash), s.EncryptedHash, stream.Quoted),
			)
			if err != nil {
				return err
			}
		}
	}
	return nil
}
