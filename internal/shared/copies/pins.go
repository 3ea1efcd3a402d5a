package copies

import (
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Pins is the value of keyturn.dev/pins: for each live-pinned object, the suffix
// of the copy that pods read in its place.
type Pins map[marks.Name]string

// ParsePins reads "secret/db=9f2c41d07a,configmap/app=0123456789" as admission
// does: to the letter, passing over a malformed entry, and taking the first
// well-formed one for each object.
func ParsePins(text string) Pins {
	var pins Pins
	for entry := range strings.SplitSeq(text, ",") {
		object, suffix, _ := strings.Cut(entry, "=")
		for _, kind := range refs.Kinds {
			stem, isKind := strings.CutPrefix(object, strings.ToLower(string(kind))+"/")
			name := marks.Name{Kind: kind, Name: stem}
			if !isKind || stem == "" || len(stem) > MaxStem || !IsSuffix(suffix) || pins[name] != "" {
				continue
			}
			if pins == nil {
				pins = Pins{}
			}
			pins[name] = suffix
		}
	}
	return pins
}

// Names returns the pinned objects, sorted.
func (p Pins) Names() []marks.Name { return slices.SortedFunc(maps.Keys(p), marks.Name.Compare) }

// Equal reports whether the two pin the same objects to the same copies.
func (p Pins) Equal(other Pins) bool { return maps.Equal(p, other) }

// With returns the pins and some more, which win.
func (p Pins) With(more Pins) Pins {
	all := Pins{}
	maps.Copy(all, p)
	maps.Copy(all, more)
	return all
}

// Copy names the copy that an object is pinned to, and returns false if it is not pinned.
func (p Pins) Copy(original marks.Name) (marks.Name, bool) {
	suffix, pinned := p[original]
	return marks.Name{Kind: original.Kind, Name: Name(original.Name, suffix)}, pinned
}

// String gives the annotation's value: sorted, with no spaces.
func (p Pins) String() string {
	var entries []string
	for _, name := range p.Names() {
		entries = append(entries, name.String()+"="+p[name])
	}
	return strings.Join(entries, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (p Pins) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pins) UnmarshalText(text []byte) error {
	*p = ParsePins(string(text))
	return nil
}
