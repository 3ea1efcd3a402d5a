package chain

import (
	"fmt"
	"slices"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// secretsToCome names the Secrets that exist only once the chain has been applied.
func (b builder) secretsToCome(leaves []leaf) []string {
	names := []string{b.name(config.SuffixCASecret), b.name(config.SuffixCACert)}
	for _, l := range leaves {
		if !b.isTaken(l.SecretName) {
			names = append(names, l.SecretName)
		}
	}
	return names
}

// earliestWave returns the first of Argo CD's sync waves that needs one of the
// Secrets. Any object that names one counts: an operator's resource waits for its
// certificate just as a pod does.
func (b builder) earliestWave(secrets []string) int {
	if !slices.ContainsFunc(b.inv.Objects, func(o *stream.Object) bool { return inventory.Wave(o) != 0 }) {
		return 0
	}
	var waves []int
	for _, o := range b.inv.Objects {
		isReader := slices.ContainsFunc(secrets, func(name string) bool { return mentions(o, name) })
		if isReader && inventory.IsInWaves(o) && inventory.MaybeSame(b.inv.NamespaceOf(o), b.namespace) {
			waves = append(waves, inventory.Wave(o))
		}
	}
	if waves == nil {
		return 0
	}
	return slices.Min(waves)
}

// warnOfOrder speaks up about what no wave can put right: a hook that runs
// before the chain, and an issuer that comes after it.
func (b builder) warnOfOrder(secrets []string) []string {
	var warnings []string
	for _, w := range b.inv.Workloads {
		hook := inventory.EarlyHook(w.Object)
		if hook == "" || !inventory.MaybeSame(b.inv.NamespaceOf(w.Object), b.namespace) {
			continue
		}
		if at := slices.IndexFunc(w.Reads, func(r *inventory.Read) bool {
			return r.Secret.Kind == refs.Secret && !r.Optional && slices.Contains(secrets, r.Secret.Name)
		}); at >= 0 {
			warnings = append(warnings, fmt.Sprintf(
				"%s: this %s hook needs the Secret %q, but runs before the chain is applied, so a first install waits for it in vain; run the hook later, or make the reference optional",
				w.Place(), hook, w.Reads[at].Secret.Name))
		}
	}
	if ref := b.tls.IssuerRef; ref != nil {
		for _, o := range b.inv.Objects {
			isIssuer := o.Name == ref.Name && (o.Kind == ref.Kind || (ref.Kind == "" && o.Kind == "Issuer"))
			if isIssuer && !inventory.IsHook(o) && inventory.Wave(o) > b.wave {
				warnings = append(warnings, fmt.Sprintf(
					"%s: this issuer is in sync wave %d, and its certificate is needed in wave %d, so Argo CD's first sync would hang; move the issuer to that wave or an earlier one",
					o.Place(), inventory.Wave(o), b.wave))
			}
		}
	}
	return warnings
}
