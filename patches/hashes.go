package patches

import (
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
)

// stampHashes puts the hashes on pod templates. They are quoted, since YAML
// reads a hash such as 1234567e89 as a number.
func stampHashes(p *plan.Plan) error {
	for _, w := range p.Workloads {
		for _, s := range w.Stamps {
			if s.Parts == nil && !s.Annotations.Exists() { // nothing to set, and nothing to remove
				continue
			}
			for _, hash := range s.Hashes() {
				if err := setOrRemove(s.Annotations.Get(hash.Annotation), hash.Value, stream.Quoted); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
