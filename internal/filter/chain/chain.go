// Package chain works out the cert-manager objects that give a release TLS: a
// self-signed issuer, a CA, an issuer from that CA, and the leaves.
package chain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Chain is what has to be added to a stream.
type Chain struct {
	Objects []*stream.Object
	// Source is the objects' "# Source:", or "" if the stream has no such comments.
	Source   string
	Warnings []string
	// Notes are advice, for explain.
	Notes []string
}

// builder holds what all the objects of a chain share.
type builder struct {
	inv                *inventory.Inventory
	tls                config.TLS
	release, namespace string
	// filename is the objects' template name for Helm 4, or "".
	filename string
	// wave is the objects' sync wave for Argo CD.
	wave int
	// acme is the Config's issuer if the stream shows it to be an ACME one, or nil.
	acme *stream.Object
}

// leaf is a Certificate of the Config, with its defaults settled.
type leaf struct {
	config.Certificate
	path                  string // in the Config
	duration, renewBefore time.Duration
}

// Build returns the objects that the stream lacks. The Config has been merged.
func Build(inv *inventory.Inventory, c config.Config) (Chain, error) {
	b := builder{inv: inv, tls: c.TLS}
	var chain Chain
	var err error
	if b.release, err = releaseOf(inv, c); err != nil {
		return Chain{}, err
	}
	if b.namespace, err = namespaceOf(inv, c); err != nil {
		return Chain{}, err
	}
	chain.Source, b.filename = templateNames(inv)
	b.acme = b.outsideIssuer("acme")
	leaves, err := b.leaves()
	if err != nil {
		return Chain{}, err
	}
	toCome := b.secretsToCome(leaves)
	b.wave = b.earliestWave(toCome)
	var longest time.Duration
	for _, l := range leaves {
		longest = max(longest, l.duration)
		if b.isTaken(l.SecretName) { // what the user brought wins
			chain.Warnings = append(chain.Warnings, b.warnIfOutdated(l)...)
			continue
		}
		certificate, err := b.leafCertificate(l)
		if err = errors.Join(err, b.checkReaders(l), b.checkPasswords(l)); err != nil {
			return Chain{}, err
		}
		chain.Objects = append(chain.Objects, certificate)
		chain.Notes = slices.Concat(chain.Notes, b.noteNames(l, certificate), l.notePasswords())
		if !isNamed(inv, l.SecretName) {
			chain.Warnings = append(chain.Warnings, fmt.Sprintf(
				"nothing in the stream names the leaf's Secret %q; give that name to the chart's value for an existing TLS Secret", l.SecretName))
		}
	}
	if chain.Objects != nil {
		chain.Warnings = append(chain.Warnings, b.warnOfOrder(toCome)...)
	}
	if chain.Objects != nil && c.TLS.IssuerRef == nil {
		authority, err := b.authority(longest)
		if err != nil {
			return Chain{}, err
		}
		chain.Objects = append(authority, chain.Objects...)
	}
	chain.Objects, err = b.withoutClashes(chain.Objects)
	return chain, err
}

// Name joins a release and a suffix. A suffix has no dot, so no two pairs give one name.
func Name(release, suffix string) string { return release + "." + suffix }

func (b builder) name(suffix string) string { return Name(b.release, suffix) }

func (b builder) leaves() ([]leaf, error) {
	owners := map[string]string{b.name(config.SuffixCASecret): "the CA", b.name(config.SuffixCACert): "the published CA certificate"}
	var leaves []leaf
	for i, c := range b.tls.Certificates {
		l := leaf{Certificate: c, path: fmt.Sprintf("tls.certificates[%d]", i)}
		l.Name = b.name(cmp.Or(c.Name, config.DefaultLeaf))
		l.SecretName = cmp.Or(c.SecretName, l.Name)
		if owner, taken := owners[l.SecretName]; taken {
			return nil, fmt.Errorf("%s.secretName: %q is already the Secret of %s; choose another name", l.path, l.SecretName, owner)
		}
		owners[l.SecretName] = l.path
		var err error
		if l.duration, l.renewBefore, err = config.Lifetime(l.path, c); err != nil {
			return nil, err
		}
		leaves = append(leaves, l)
	}
	return leaves, nil
}

// claimants returns what in the stream defines or produces a Secret.
func (b builder) claimants(secret string) []*stream.Object {
	var found []*stream.Object
	for _, s := range b.inv.Matches(inventory.ID{Kind: refs.Secret, Namespace: b.namespace, Name: secret}) {
		found = append(append(found, s.Definitions...), s.Hooks...)
		for _, p := range s.Producers {
			found = append(found, p.Object)
		}
	}
	return found
}

func (b builder) isTaken(secret string) bool { return len(b.claimants(secret)) > 0 }
