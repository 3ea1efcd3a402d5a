package diff

import (
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/copies"
)

// difference is how a Secret differs between two renders.
type difference struct {
	// keys are sorted, and shown is the same list fit for a message.
	keys, shown []string
	// producer is set if the change is in an object that the Secret is made from,
	// and anyKey if that does not say which keys it will touch.
	producer *inventory.Producer
	anyKey   bool
}

func (c difference) isEmpty() bool { return len(c.keys) == 0 && !c.anyKey }

// reaches reports whether pods may see the change.
func (c difference) reaches(r copies.Reading) bool {
	if c.anyKey || r.All {
		return !c.isEmpty()
	}
	return slices.ContainsFunc(r.Keys, func(key string) bool {
		_, isText := slices.BinarySearch(c.keys, key)
		_, isBinary := slices.BinarySearch(c.keys, copies.BinaryPrefix+key)
		return isText || isBinary
	})
}

// differences compares each pair of Secrets once, however many workloads read them.
type differences map[[2]*inventory.Secret]difference

// between compares the content of two Secrets. It finds no difference unless both are
// in their streams.
func (known differences) between(a, b *inventory.Secret) difference {
	c, found := known[[2]*inventory.Secret{a, b}]
	if found {
		return c
	}
	c.shown = []string{}
	if a != nil && a.InStream() && b.InStream() {
		c.keys = changed(a.Content().Data, b.Content().Data)
		for _, key := range c.keys {
			c.shown = append(c.shown, a.Content().ShowKey(b.Content().ShowKey(key)))
		}
	}
	known[[2]*inventory.Secret{a, b}] = c
	return c
}

// withProducers adds what a controller will change in the Secret, because an object
// that it makes the Secret from differs.
func (c difference) withProducers(a, b *inventory.Secret) difference {
	if a == nil {
		return c
	}
	earlier := map[string]*inventory.Producer{}
	for _, p := range a.Producers {
		earlier[p.Title()] = p
	}
	for _, p := range b.Producers {
		var oldKeys, oldFields map[string]string
		if was := earlier[p.Title()]; was != nil {
			oldKeys, oldFields = was.Inputs()
		}
		newKeys, newFields := p.Inputs()
		keys, anyKey := changed(oldKeys, newKeys), !maps.Equal(oldFields, newFields)
		if len(keys) == 0 && !anyKey {
			continue
		}
		c.producer, c.anyKey = p, c.anyKey || anyKey
		c.keys = sortedUnion(c.keys, keys)
		for i, key := range keys {
			keys[i] = b.Content().ShowKey(key)
		}
		c.shown = sortedUnion(c.shown, keys)
	}
	return c
}

func sortedUnion(a, b []string) []string {
	union := append(append([]string{}, a...), b...)
	slices.Sort(union)
	return slices.Compact(union)
}
