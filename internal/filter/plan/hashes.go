package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cert-manager/cert-manager/pkg/apis/certmanager"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/digest"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// The encoding in this file is frozen: any change to it restarts users' pods.

const stampDigits = 16

// shapingFields are the fields of a Certificate's spec that shape the certificate.
var shapingFields = []string{
	"commonName", "dnsNames", "ipAddresses", "uris", "emailAddresses", "otherNames",
	"subject", "literalSubject", "usages", "isCA", "nameConstraints", "signatureAlgorithm",
	"privateKey.algorithm", "privateKey.size", "privateKey.encoding",
	"duration", "issuerRef.name", "issuerRef.kind", "issuerRef.group",
}

// hasher stamps pods. It digests each Secret once, however many pods read it.
type hasher struct {
	plan *Plan
	// offers has the digests that a Secret can contribute, by Part.What.
	offers map[*Decision]map[string]string
	// wholes has the digests of stamped Secrets, by what a reference says of them.
	wholes map[inventory.ID]string
}

func newHasher(p *Plan) *hasher {
	return &hasher{p, map[*Decision]map[string]string{}, map[inventory.ID]string{}}
}

func (h *hasher) stamp(pod *inventory.Pod) Stamp {
	s := Stamp{Pod: pod}
	take := func(part Part, sum string) {
		if s.Parts == nil {
			s.Parts = map[Part]string{}
		}
		s.Parts[part] = sum
	}
	blind := false
	for _, r := range pod.Reads {
		d := h.plan.decisions[r.Secret]
		if d == nil {
			continue
		}
		if sum := h.whole(d, r); sum != "" {
			take(Part{d.Source(), Whole}, sum)
		}
		if !r.Active() || d.Reason == optedOut {
			continue
		}
		blind = blind || d.Content().Encrypted
		for what, sum := range h.offer(d) {
			if takes(r, what) {
				take(Part{d.Source(), what}, sum)
			}
		}
	}
	if s.Parts != nil {
		s.TLSHash, s.EncryptedHash, s.ContentHash = h.combine(s.Parts)
	}
	if blind { // an earlier run may have seen the Secret before it was encrypted
		s.TLSHash = cmp.Or(s.TLSHash, pod.Annotations.Get(marks.TLSHash).Text())
		s.EncryptedHash = cmp.Or(s.EncryptedHash, pod.Annotations.Get(marks.EncryptedHash).Text())
		s.ContentHash = cmp.Or(s.ContentHash, pod.Annotations.Get(marks.ContentHash).Text())
	}
	return s
}

// whole returns the digest that stands in for the name of a copy, or "". A
// reference with no known namespace may mean any Secret of its name.
func (h *hasher) whole(d *Decision, r *inventory.Read) string {
	if !d.counts(r) || !d.Stamped && !r.Unsure {
		return ""
	}
	id := d.ID
	if r.Unsure {
		id.Namespace = ""
	}
	sum, known := h.wholes[id]
	if !known {
		var suffixes []string
		for _, s := range h.plan.Inventory.Matches(id) {
			if match := h.plan.decisions[s]; match != nil && match.Stamped {
				suffixes = append(suffixes, s.Content().Suffix(h.plan.hashKey))
			}
		}
		slices.Sort(suffixes)
		if suffixes != nil {
			sum = h.sum(Whole, map[string]string{Whole: strings.Join(suffixes, ",")})
		}
		h.wholes[id] = sum
	}
	return sum
}

func takes(r *inventory.Read, what string) bool {
	switch what {
	case Ciphertext:
		return true
	case Issuance:
		return r.ReadsMoreThanCA()
	}
	return r.Reads(what)
}

func (h *hasher) combine(parts map[Part]string) (tlsHash, encryptedHash, contentHash string) {
	tls, ciphertexts, wholes := map[string]string{}, map[string]string{}, map[string]string{}
	for part, sum := range parts {
		switch part.What {
		case Ciphertext:
			ciphertexts[part.Secret.String()] = sum
		case Whole:
			wholes[part.Secret.String()] = sum
		default:
			tls[part.Secret.String()+"/"+part.What] = sum
		}
	}
	if len(tls) > 0 {
		for key, value := range h.plan.Config.TLS.Settings {
			tls["setting/"+key] = value
		}
	}
	return h.sum("tls", tls), h.sum("encrypted", ciphertexts), h.sum("stamp", wholes)
}

// sum returns "" for no values.
func (h *hasher) sum(domain string, values map[string]string) string {
	if len(values) == 0 {
		return ""
	}
	sum := digest.New(h.plan.hashKey, "keyturn/v1/"+domain)
	sum.AddMap(values)
	return sum.Hex()[:stampDigits]
}

func (h *hasher) offer(d *Decision) map[string]string {
	offer, known := h.offers[d]
	if known {
		return offer
	}
	add := func(what string, values map[string]string) {
		if offer == nil {
			offer = map[string]string{}
		}
		offer[what] = h.sum(what, values)
	}
	content := d.Content()
	if d.Reason == encrypted {
		add(Ciphertext, content.Data)
	}
	isFinal := d.Object() != nil && !content.Encrypted && (!content.Unresolved || d.Forced) && !d.varies
	for _, key := range []string{refs.TLSCert, refs.CACert} {
		if value := content.Data[key]; value != "" && isFinal && d.Kind == refs.Secret {
			add(key, map[string]string{key: value})
		}
	}
	for _, producer := range d.Producers {
		if inventory.IsCertificate(producer.Object) && !inventory.IsHook(producer.Object) {
			add(Issuance, shapeOf(producer.Get("spec")))
		}
	}
	h.offers[d] = offer
	return offer
}

// shapeOf returns the shaping fields of a spec, spelled so that neither the
// order of a list nor writing out a default changes them.
func shapeOf(spec *stream.Field) map[string]string {
	shape := map[string]string{}
	for _, path := range shapingFields {
		addShape(shape, path, spec.Get(strings.Split(path, ".")...))
	}
	duration, err := time.ParseDuration(shape["duration"])
	if shape["duration"] == "" {
		duration, err = cmapi.DefaultCertificateDuration, nil
	}
	if err == nil {
		shape["duration"] = duration.String()
	}
	shape["issuerRef.kind"] = cmp.Or(shape["issuerRef.kind"], cmapi.IssuerKind)
	shape["issuerRef.group"] = cmp.Or(shape["issuerRef.group"], certmanager.GroupName)
	if !refs.IsTrue(shape["isCA"]) {
		delete(shape, "isCA")
	}
	return shape
}

func addShape(shape map[string]string, path string, f *stream.Field) {
	if text := f.Text(); text != "" {
		shape[path] = text
	}
	for key, value := range f.Entries() {
		addShape(shape, path+"."+key, value)
	}
	for _, item := range f.Items() { // as a set: each item is a key
		fields := map[string]string{}
		addShape(fields, "", item)
		key := path
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			key += "\x00" + name + "\x00" + fields[name]
		}
		shape[key] = ""
	}
}
