package plan

import (
	"cmp"
	"compress/flate"
	"encoding/base64"
	"io"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Helm keeps a release's chart, values and manifests in one Secret, compressed and
// then in base64. The filter sees only the manifests, and has to estimate the rest.
const (
	// recordLimit is a Secret's 1 MiB, before base64.
	recordLimit = (1 << 20) * 3 / 4
	// recordReserve is for what a chart holds and does not render, such as its README
	// and the templates of what is switched off. Large public charts come to this much.
	recordReserve = 128 << 10
	// A copy of less than smallCopy is not worth giving up, and nor are copies that
	// come to less than fewCopies together: the estimate is not that fine.
	smallCopy, fewCopies = 1 << 10, 32 << 10
)

// fitRecord gives up copies, the largest first, until Helm's release record has room for the rest.
func (p *Plan) fitRecord() {
	var large []*Decision
	total := 0
	for _, d := range p.Decisions {
		if d.Copy != "" && d.Content().Size >= smallCopy {
			large, total = append(large, d), total+d.Content().Size
		}
	}
	if total < fewCopies || !p.hasRecord() {
		return
	}
	record, costs := p.estimateRecord(large)
	slices.SortStableFunc(large, func(a, b *Decision) int {
		return cmp.Or(cmp.Compare(b.Content().Size, a.Content().Size), cmp.Compare(a.Name, b.Name))
	})
	for _, d := range large {
		// An earlier run has made room for its own copies.
		if record > recordLimit && total >= fewCopies && costs[d] >= smallCopy && !d.Forced && d.Copies == nil {
			record, total = record-costs[d], total-d.Content().Size
			d.Stamped = true
			p.leave(d, tooLarge, "with the other copies, its copy could overflow Helm's release record")
		}
	}
}

// hasRecord reports whether the stream may be one release on its way back to Helm.
// Helm's labels are no sign of that: they outlast kustomize, which keeps no record.
func (p *Plan) hasRecord() bool {
	if stated := p.Config.ReleaseRecord; stated != nil {
		return *stated
	}
	charts := map[string]bool{}
	for _, o := range p.Stream.Objects {
		if o.Annotation(stream.HelmFilename) != "" {
			return true
		}
		if chart, _, _ := strings.Cut(o.Source(), "/"); chart != "" {
			charts[chart] = true
		}
	}
	return len(charts) == 1 && !p.Stream.Function
}

// estimateRecord returns the size of the record with the copies of large, and each
// copy's share. That is small where the copy repeats its original closely enough
// for the compressor to see it. It returns 0 if the manifests alone overflow a
// record, because then Helm does not store them in one.
func (p *Plan) estimateRecord(large []*Decision) (record int, costs map[*Decision]int) {
	byOriginal := map[*stream.Object]*Decision{}
	for _, d := range large {
		byOriginal[d.Object()] = d
	}
	sizes, sources := newCompressor(), newCompressor()
	record, costs = recordReserve, map[*Decision]int{}
	manifests := 0
	for text, objects := range p.Stream.Documents() {
		if len(objects) == 1 && p.isEarlierCopy(objects[0]) {
			continue
		}
		size := sizes.add(text)
		if manifests += size; manifests > recordLimit {
			return 0, nil
		}
		// The chart is taken to hold each document once more. Its files are stored in
		// base64, which compresses about half as well as text.
		switch record += size; {
		case slices.ContainsFunc(objects, holdsText):
			record += sources.add(base64.StdEncoding.EncodeToString([]byte(text)))
		case slices.ContainsFunc(objects, holdsValues): // in base64 already
			record += size
		default:
			record += 2 * size
		}
		for _, o := range objects {
			if d := byOriginal[o]; d != nil {
				costs[d] = sizes.add(d.copyText())
				record += costs[d]
			}
		}
	}
	return record, costs
}

func holdsValues(o *stream.Object) bool {
	return o.Group == "" && slices.Contains(refs.Kinds, refs.Kind(o.Kind))
}

func holdsText(o *stream.Object) bool {
	return holdsValues(o) && (o.Has("stringData") || (refs.Kind(o.Kind) == refs.ConfigMap && o.Has("data")))
}

func (p *Plan) isEarlierCopy(o *stream.Object) bool {
	s := p.Inventory.Lookup(inventory.ID{Kind: refs.Kind(o.Kind), Namespace: p.Inventory.NamespaceOf(o), Name: o.Name})
	return s != nil && s.Original != nil
}

// copyText is the copy's values, much as they will be written.
func (d *Decision) copyText() string {
	var text []byte
	data := d.Content().Data
	for _, key := range slices.Sorted(maps.Keys(data)) {
		text = append(text, key...)
		if d.Kind == refs.Secret || strings.HasPrefix(key, copies.BinaryPrefix) {
			text = base64.StdEncoding.AppendEncode(text, []byte(data[key]))
		} else {
			text = append(text, data[key]...)
		}
	}
	return string(text)
}

// compressor measures what each piece of a text adds to its compressed size.
type compressor struct {
	deflate *flate.Writer
	written int
}

func newCompressor() *compressor {
	c := &compressor{}
	c.deflate, _ = flate.NewWriter(c, flate.DefaultCompression) // the level is valid
	return c
}

func (c *compressor) Write(compressed []byte) (int, error) {
	c.written += len(compressed)
	return len(compressed), nil
}

func (c *compressor) add(text string) int {
	before := c.written
	// Neither can fail, as Write does not.
	_, _ = io.WriteString(c.deflate, text)
	_ = c.deflate.Flush()
	return c.written - before
}
