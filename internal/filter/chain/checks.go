package chain

import (
	"slices"
	"strings"

	"github.com/cert-manager/cert-manager/pkg/apis/certmanager"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// checkReaders refuses pods that could never start on the leaf.
func (b builder) checkReaders(l leaf) error {
	for _, w := range b.inv.Workloads {
		if !inventory.MaybeSame(b.inv.NamespaceOf(w.Object), b.namespace) {
			continue
		}
		for _, r := range w.Reads {
			switch {
			case r.Secret.Kind != refs.Secret || r.Optional:
			case r.Secret.Name == l.SecretName:
				if err := b.checkKeys(l, r); err != nil {
					return err
				}
			case r.Secret.Name == b.name(config.SuffixCACert) && b.acme != nil:
				return r.Field.Errorf("it requires %q, but %s", r.Secret.Name, b.acmeGivesNoCA())
			}
		}
		for _, pod := range w.Pods {
			for _, volume := range pod.Get("spec", "volumes").Items() {
				if name := volume.Get("name"); strings.Contains(l.SecretName, ".") && strings.Contains(name.Text(), l.SecretName) {
					return name.Errorf("the volume %q is named after the leaf, and Kubernetes allows no dot there; set %s.secretName to a name such as %s, and give that to the chart",
						name.Text(), l.path, strings.ReplaceAll(l.SecretName, ".", "-"))
				}
			}
		}
	}
	return nil
}

// warnIfOutdated speaks up about a leaf from an earlier run that this one would
// write differently. Like any Certificate in the stream, it is kept.
func (b builder) warnIfOutdated(l leaf) []string {
	earlier := b.find(refs.GroupKind{Group: certmanager.GroupName, Kind: cmapi.CertificateKind}, l.Name)
	if earlier == nil {
		return nil
	}
	spec := earlier.Get("spec")
	isKeyturns := spec.Get("issuerRef", "name").Text() == b.name(config.SuffixCA) || spec.Get("secretTemplate", "annotations", marks.PublishCA).Exists()
	if now, err := b.leafCertificate(l); !isKeyturns || (err == nil && spec.Equal(now.Get("spec").Node())) {
		return nil
	}
	return []string{earlier.Place().String() + ": this leaf is kept, though the Services or the Config would now give another; to refresh it, " + filterRaw}
}

const filterRaw = "run keyturn on the raw render, not on its own output"

// find returns the stream's object of that kind and name that could be in the
// chain's namespace, or nil.
func (b builder) find(kind refs.GroupKind, name string) *stream.Object {
	for _, o := range b.inv.Objects {
		if o.GroupKind == kind && o.Name == name && inventory.MaybeSame(o.Namespace, b.namespace) {
			return o
		}
	}
	return nil
}

// withoutClashes drops the objects that an earlier run added already, and
// refuses any other use of the chain's names.
func (b builder) withoutClashes(objects []*stream.Object) ([]*stream.Object, error) {
	const wayOut = "rename it, pass another --release, or use your own issuer with --tls-issuer; if keyturn added it, " + filterRaw
	var missing []*stream.Object
	for _, o := range objects {
		if theirs := b.find(o.GroupKind, o.Name); theirs != nil {
			if !theirs.Get("spec").Equal(o.Get("spec").Node()) {
				return nil, theirs.Errorf("the chain needs this name for its own %s; %s", o.Kind, wayOut)
			}
			continue
		}
		missing = append(missing, o)
		if !inventory.IsCertificate(o) {
			continue
		}
		for _, secret := range []string{o.Get("spec", "secretName").Text(), b.name(config.SuffixCACert)} {
			if theirs := b.claimants(secret); len(theirs) > 0 {
				return nil, theirs[0].Errorf("the chain needs the Secret %q for its CA; %s", secret, wayOut)
			}
		}
	}
	return missing, nil
}

// isNamed reports whether any value in the stream has the name as a word of its own.
func isNamed(inv *inventory.Inventory, name string) bool {
	return slices.ContainsFunc(inv.Objects, func(o *stream.Object) bool { return mentions(o, name) })
}

func mentions(o *stream.Object, name string) bool {
	outsideNames := func(r rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789.-", r) }
	return o.AnyText(func(text string) bool {
		return strings.Contains(text, name) && slices.Contains(strings.FieldsFunc(text, outsideNames), name)
	})
}
