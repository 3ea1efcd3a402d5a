package plan

import (
	"errors"
	"slices"

	"keyturn.dev/keyturn/internal/filter/chain"
	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// The values of Plan.TLSMode.
const (
	TLSOn  = "on"
	TLSOff = "off"
)

// checkTLSIsDecided refuses settings that would do nothing only because the user
// forgot to switch TLS on. One who switches it off may keep them for later.
func checkTLSIsDecided(tls config.TLS) error {
	const advice = "; pass --tls or set tls.enabled, to false if that is meant"
	switch {
	case tls.Enabled != nil:
	case tls.IssuerRef != nil:
		return errors.New("an issuer is named but TLS is off, so no Certificate would be added" + advice)
	case len(tls.ShareWith) > 0:
		return errors.New("tls.shareWith is set but TLS is off, so there is no CA to share" + advice)
	}
	return nil
}

// planTLS looks at the stream once it has its chain.
func (p *Plan) planTLS() {
	tls := p.Config.TLS
	p.Warnings = append(p.Warnings, chain.WarnOfDropped(p.Inventory, p.Config)...)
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
