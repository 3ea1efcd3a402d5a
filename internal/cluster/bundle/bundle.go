// Package bundle decides what a published CA Secret holds: the present CAs,
// and former ones for as long as clients may still meet a leaf of theirs. It
// makes no request and reads no clock.
package bundle

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Overlap is how long a former CA stays after its last leaf has gone, for the
// pods that still serve that leaf from memory.
const Overlap = 24 * time.Hour

// Facts is what Decide goes by.
type Facts struct {
	// Name is the published Secret's, and Existing is nil if there is none yet.
	Name     string
	Existing *cluster.Object
	// Sources are the Secrets that name it in keyturn.dev/publish-ca.
	Sources []*cluster.Object
	// Leaves are the namespace's TLS Secrets. They matter only if HasFormer.
	Leaves []*cluster.Object
	Now    time.Time
}

// Decision is what the published Secret should hold.
type Decision struct {
	// Write means that the Secret must be created or changed.
	Write bool
	// PEM is the value of ca.crt, and UnusedCAs that of the annotation.
	PEM       []byte
	UnusedCAs string
	// Current and Former count the CAs in PEM.
	Current, Former int
	Problems        []cluster.Problem
}

// Contents describes the published Secret.
func (d Decision) Contents() string {
	return fmt.Sprintf("CA certificates: %d current, %d former", d.Current, d.Former)
}

// ValidName reports whether a Secret can have the name.
func ValidName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// HasFormer reports whether the published Secret holds a CA that no source does.
func (f Facts) HasFormer() bool { return len(f.former(f.current())) > 0 }

// Decide works out the published Secret.
func Decide(f Facts) Decision {
	var d Decision
	refusal := f.refusal()
	for _, source := range f.Sources {
		message := refusal
		if message == "" && len(authorities(source)) == 0 {
			message = fmt.Sprintf("it has no certificate in ca.crt to publish as %s; ACME issuers give none, "+
				"and their clients use the system's CAs", f.Name)
		}
		if message != "" {
			d.Problems = append(d.Problems, cluster.Problem{Object: source.Identity, Reason: cluster.CANotPublished, Message: message})
		}
	}
	current := f.current()
	if refusal != "" || len(current) == 0 {
		return d
	}
	kept, unused := f.retain(current)
	d.Current, d.Former = len(current), len(kept)
	for _, ca := range slices.Concat(current, kept) {
		d.PEM = append(d.PEM, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})...)
	}
	if len(unused) > 0 {
		text, _ := json.Marshal(unused) // Strings and times always encode.
		d.UnusedCAs = string(text)
	}
	d.Write = f.Existing == nil || len(f.Existing.Data) != 1 ||
		!bytes.Equal(f.Existing.Data[refs.CACert], d.PEM) || f.Existing.UnusedCAs != d.UnusedCAs
	return d
}

func (f Facts) refusal() string {
	switch {
	case !ValidName(f.Name):
		return fmt.Sprintf("%s: %q cannot be the name of a Secret in this namespace", marks.PublishCA, f.Name)
	case f.Existing != nil && (!f.Existing.IsBundle || f.Existing.PublishCA == f.Name):
		return fmt.Sprintf("the Secret %s is not keyturn's, so it is left as it is; delete it, or name another in %s", f.Name, marks.PublishCA)
	}
	return ""
}

func (f Facts) current() []*x509.Certificate {
	sources := slices.SortedFunc(slices.Values(f.Sources), func(a, b *cluster.Object) int { return strings.Compare(a.Name, b.Name) })
	var all []*x509.Certificate
	for _, source := range sources {
		all = append(all, authorities(source)...)
	}
	return distinct(all, nil)
}

func (f Facts) former(current []*x509.Certificate) []*x509.Certificate {
	if f.Existing == nil || !f.Existing.IsBundle {
		return nil
	}
	return distinct(authorities(f.Existing), current)
}

// retain returns the former CAs that stay, and since when each that has no leaf
// has had none.
func (f Facts) retain(current []*x509.Certificate) (kept []*x509.Certificate, unused map[string]time.Time) {
	var recorded map[string]time.Time
	if f.Existing != nil && json.Unmarshal([]byte(f.Existing.UnusedCAs), &recorded) != nil {
		recorded = nil // The day starts again, which errs on the side of trust that works.
	}
	unused = map[string]time.Time{}
	for _, ca := range f.former(current) {
		if slices.ContainsFunc(f.Leaves, func(leaf *cluster.Object) bool { return needs(leaf, ca, current) }) {
			kept = append(kept, ca)
			continue
		}
		sum := sha256.Sum256(ca.Raw)
		fingerprint := hex.EncodeToString(sum[:])
		since, found := recorded[fingerprint]
		if !found {
			since = f.Now.UTC().Truncate(time.Second)
		}
		if f.Now.Sub(since) < Overlap {
			kept, unused[fingerprint] = append(kept, ca), since
		}
	}
	return kept, unused
}

// needs reports whether a leaf was issued under a former CA. A CA that was
// renewed with the same key verifies its successor's leaves too, and then the
// leaf's own ca.crt tells which issued it.
func needs(leaf *cluster.Object, former *x509.Certificate, current []*x509.Certificate) bool {
	chain, _ := cluster.ParseCertificates(leaf.Data[refs.TLSCert])
	signed := func(ca *x509.Certificate) bool {
		return slices.ContainsFunc(chain, func(c *x509.Certificate) bool {
			return c.Equal(ca) || bytes.Equal(c.RawIssuer, ca.RawSubject) && c.CheckSignatureFrom(ca) == nil
		})
	}
	return signed(former) && (!slices.ContainsFunc(current, signed) || slices.ContainsFunc(authorities(leaf), former.Equal))
}

func authorities(secret *cluster.Object) []*x509.Certificate {
	certificates, _ := cluster.ParseCertificates(secret.Data[refs.CACert])
	return certificates
}

// distinct returns each certificate once, less those in except.
func distinct(certificates, except []*x509.Certificate) []*x509.Certificate {
	var found []*x509.Certificate
	for _, c := range certificates {
		if !slices.ContainsFunc(found, c.Equal) && !slices.ContainsFunc(except, c.Equal) {
			found = append(found, c)
		}
	}
	return found
}
