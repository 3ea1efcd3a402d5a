package patches

import "keyturn.dev/keyturn/internal/filter/plan"

// addChain puts the cert-manager objects last. Helm applies in stream order, and
// the stream may hold their namespace.
func addChain(p *plan.Plan) error {
	for _, o := range p.Chain.Objects {
		p.Stream.Append(withTLSMode(p, o.Node()), p.Chain.Source)
	}
	return nil
}
