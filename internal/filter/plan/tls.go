package plan

import (
	"slices"

	"keyturn.dev/keyturn/internal/filter/chain"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// The values of Plan.TLSMode.
const (
	TLSOn  = "on"
	TLSOff = "off"
)

// planTLS looks at the stream once it has its chain.
func (p *Plan) planTLS() {
	tls := p.Config.TLS
	p.Warnings = append(p.Warnings, chain.WarnOfDropped(p.Inventory, p.Config)...)
	if tls.Enabled == nil && len(tls.ShareWith) > 0 {
		p.Warnings = append(p.Warnings, "tls.shareWith is set but TLS is off, so there is no CA to share; pass --tls, or set tls.enabled")
	}
	if tls.Lock == nil || !*tls.Lock {
		return
	}
	p.TLSMode = TLSOff
	if slices.ContainsFunc(p.Inventory.Workloads, func(w *inventory.Workload) bool {
		return w.Kind == refs.StatefulSet.Kind && !inventory.IsHook(w.Object) && slices.ContainsFunc(w.Reads, (*inventory.Read).ServesTLS)
	}) {
		p.TLSMode = TLSOn
	}
}
