package plan

import (
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Workload is what happens to a workload, besides its references.
type Workload struct {
	*inventory.Workload
	Stamps []Stamp
	// Follows is its keyturn.dev/follow in the output, and FollowsMore means that
	// this has entries which the input lacks.
	Follows     marks.NameList
	FollowsMore bool
}

// Stamp is the hashes on one pod template in the output. "" means none.
type Stamp struct {
	*inventory.Pod
	TLSHash, EncryptedHash, ContentHash string
	// Parts has the digests that went into them.
	Parts map[Part]string
}

// Hash is one annotation of a Stamp.
type Hash struct{ Annotation, Value string }

// Hashes returns all three, the empty ones too.
func (s Stamp) Hashes() []Hash {
	return []Hash{{marks.TLSHash, s.TLSHash}, {marks.EncryptedHash, s.EncryptedHash}, {marks.ContentHash, s.ContentHash}}
}

// Part is something of a Secret's that goes into a pod's hashes.
type Part struct {
	Secret marks.Name
	// What is "tls.crt", "ca.crt", Issuance, Ciphertext or Whole.
	What string
}

// The parts that are not a key.
const (
	Issuance   = "certificate"
	Ciphertext = "ciphertext"
	Whole      = "content"
)

func (p *Plan) planWorkloads() {
	hashes := newHasher(p)
	for _, w := range p.Inventory.Workloads {
		if !w.Rolls {
			continue
		}
		planned := &Workload{Workload: w, Follows: w.Follow.NameList}
		for _, pod := range w.Pods {
			stamp := Stamp{Pod: pod}
			if w.TakesAnnotations(pod) {
				stamp = hashes.stamp(pod)
			}
			planned.Stamps = append(planned.Stamps, stamp)
		}
		if more := p.toFollow(w); more != nil {
			planned.Follows.Names, planned.FollowsMore = slices.Concat(w.Follow.Names, more), true
		}
		p.Workloads = append(p.Workloads, planned)
	}
	p.warnOfEmptyPaths()
}

func (p *Plan) toFollow(w *inventory.Workload) []marks.Name {
	var names []marks.Name
	for _, r := range w.Reads {
		d := p.decisions[r.Secret]
		if r.Active() && d != nil && d.Reason != nil && d.Reason.Follows && !w.Follow.Has(d.Local()) && w.CanFollow(d.Secret) {
			names = append(names, d.Local())
		}
	}
	return names
}

// warnOfEmptyPaths catches a slip in the Config's workloads, which would
// otherwise pin nothing and say nothing.
func (p *Plan) warnOfEmptyPaths() {
	for i, entry := range p.Config.Workloads {
		var example *inventory.Workload
		found := false
		for _, w := range p.Inventory.Workloads {
			if w.GroupKind != (refs.GroupKind{Group: entry.Group, Kind: entry.Kind}) {
				continue
			}
			example = w
			for _, template := range refs.Select(w.Field, refs.MustPath(entry.Path)) {
				found = found || template.Get("spec").Exists()
			}
		}
		if example != nil && !found {
			p.warnAt(example.Field, "the Config's workloads[%d].path, %q, finds no pod template; point it at the field that holds metadata and spec", i, entry.Path)
		}
	}
}
