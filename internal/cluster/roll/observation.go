package roll

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/pki"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Observation is what a workload would read of an object now. It holds no
// value, so it can be kept for as long as the object stays as it is.
type Observation struct {
	baseline.Entry
	// ResourceVersion is empty if the object is Absent.
	ResourceVersion string
	// Revoked means that what would be read holds a revoked value, or did while it existed.
	Revoked bool
	// IsToBeDeleted marks a copy that `kubectl keyturn revoke` is now taking out, for a value in any of its keys.
	IsToBeDeleted bool
	// HasRevokedInside means that such a copy has the value inside a key that is read, as a URL may.
	HasRevokedInside bool
	created          time.Time
	// content is a salted digest of all of the object.
	content string
	// unpinnable says why it can have no copy, and skipped why a wildcard passes
	// over it. optsOut means that it says so itself.
	unpinnable, skipped string
	optsOut             bool
	// ignored means that it says reloader.stakater.com/ignore.
	ignored bool
	// writes has the keys that are read, unless there are too many.
	writes map[string]cluster.Write
	// lacks is a key that pods require and the object does not have.
	lacks string
	// leaf is the certificate that pods would serve, and fault why they could not.
	leaf  *validity
	fault string
}

type validity struct{ notBefore, notAfter time.Time }

// Observe digests an object, which is nil if there is none.
func Observe(salt []byte, input follow.Input, object *cluster.Object) Observation {
	o := Observation{Entry: baseline.EntryOf(salt, input.ID, input.Reading, object)}
	if object == nil {
		return o
	}
	o.ResourceVersion, o.created, o.writes = object.ResourceVersion, object.Created, map[string]cluster.Write{}
	var written time.Time
	for key := range o.Keys {
		if _, exists := object.Data[key]; exists && !object.Writes[key].Time.IsZero() {
			o.writes[key], written = object.Writes[key], cluster.Latest(written, object.Writes[key].Time)
		}
	}
	// A write to a key that is not read is no change.
	if len(o.writes) == len(o.Keys) && len(o.Keys) > 0 {
		o.Changed = written
	}
	if i := slices.IndexFunc(input.RequiredKeys, func(key string) bool { _, has := object.Data[key]; return !has }); i >= 0 {
		o.lacks = input.RequiredKeys[i]
	}
	o.readCertificates(input, object.Data)
	o.content, o.optsOut = baseline.ContentOf(salt, input.ID, object), object.NoPin
	o.unpinnable, o.skipped = whyNotPin(object)
	o.ignored = object.Reloader.Ignore
	return o
}

func whyNotPin(object *cluster.Object) (unpinnable, skipped string) {
	switch {
	case object.Type == string(corev1.SecretTypeServiceAccountToken):
		return "it is a ServiceAccount's token, which Kubernetes would delete a copy of", ""
	case len(object.Name) > copies.MaxStem:
		return fmt.Sprintf("its name is over %d characters, which leaves no room for a suffix", copies.MaxStem), ""
	case object.IsCopy():
		return "it is a copy itself", ""
	case object.IsBaseline || object.IsBundle || object.IsPinKey || object.Type == marks.Revoked || object.CASource != "":
		return "", "it is keyturn's own"
	case object.NoPin:
		return "", "it says " + marks.Pin + `: "false"`
	case len(object.Data) == 0:
		return "", "it is empty"
	}
	return "", ""
}

// Unsound says why pods cannot be given the copy that was observed, or returns "".
func (o Observation) Unsound(now time.Time) string {
	switch fault, _ := o.certificateFault(now); {
	case o.Revoked:
		return "holds a value that was revoked"
	case o.ResourceVersion == "":
		return "is gone"
	case o.lacks != "":
		return "lacks the key " + o.lacks
	case fault != "" && o.fault == "":
		return "has a certificate that is not valid now: " + fault
	}
	return ""
}

func (o *Observation) readCertificates(input follow.Input, data map[string][]byte) {
	if certificate, isTLS := data[refs.TLSCert]; isTLS && (input.Reads(refs.TLSCert) || input.Reads(refs.TLSKey)) {
		key, hasKey := data[refs.TLSKey]
		if hasKey && key == nil {
			key = []byte{}
		}
		o.fault = pki.Fault(certificate, key)
		if chain := pki.Parse(certificate); len(chain) > 0 && input.Reads(refs.TLSCert) {
			o.leaf, o.Expires = &validity{chain[0].NotBefore, chain[0].NotAfter}, chain[0].NotAfter.UTC()
			return
		}
	}
	// A bundle of CAs is of use for as long as any of them is.
	if input.Reads(refs.CACert) {
		for _, authority := range pki.Parse(data[refs.CACert]) {
			o.Expires = cluster.Latest(o.Expires, authority.NotAfter.UTC())
		}
	}
}

// certificateFault says why a server could not use the certificate now, or
// returns "". until is when that ends by itself.
func (o Observation) certificateFault(now time.Time) (fault string, until time.Time) {
	switch {
	case o.fault != "" || o.leaf == nil:
		return o.fault, time.Time{}
	case now.After(o.leaf.notAfter):
		return "tls.crt expired at " + stamp(o.leaf.notAfter), time.Time{}
	case now.Before(o.leaf.notBefore):
		return "tls.crt is not valid before " + stamp(o.leaf.notBefore), o.leaf.notBefore
	}
	return "", time.Time{}
}

// writeOf returns the last write of some keys. It is not known for a key that
// was removed, which leaves no trace in managedFields.
func (o Observation) writeOf(keys []string) (last cluster.Write, known bool) {
	for _, key := range keys {
		write, found := o.writes[key]
		if !found {
			return cluster.Write{}, false
		}
		if write.Time.After(last.Time) {
			last = write
		}
	}
	return last, len(keys) > 0
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
