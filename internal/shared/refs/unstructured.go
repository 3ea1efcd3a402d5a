package refs

import (
	"fmt"
	"maps"
	"slices"
)

// Unstructured is a Value over decoded JSON, such as an object from the API server.
type Unstructured struct{ value any }

// Object wraps the content of an unstructured object.
func Object(content map[string]any) Unstructured { return Unstructured{content} }

// Get implements Value.
func (u Unstructured) Get(keys ...string) Unstructured {
	for _, key := range keys {
		fields, _ := u.value.(map[string]any)
		u = Unstructured{fields[key]}
	}
	return u
}

// Has implements Value.
func (u Unstructured) Has(key string) bool { return u.Get(key).Exists() }

// Fields returns a mapping itself, not a copy of it, and nil for anything else.
func (u Unstructured) Fields() map[string]any {
	fields, _ := u.value.(map[string]any)
	return fields
}

// Items implements Value.
func (u Unstructured) Items() []Unstructured {
	list, _ := u.value.([]any)
	var items []Unstructured
	for _, item := range list {
		items = append(items, Unstructured{item})
	}
	return items
}

// Text implements Value.
func (u Unstructured) Text() string {
	switch value := u.value.(type) {
	case string:
		return value
	case bool, int64, float64:
		return fmt.Sprint(value)
	}
	return ""
}

// Walk visits the value and everything in it, fields in the order of their names.
func (u Unstructured) Walk(visit func(Unstructured)) {
	visit(u)
	for _, item := range u.Items() {
		item.Walk(visit)
	}
	for _, name := range u.Keys() {
		u.Get(name).Walk(visit)
	}
}

// Keys returns those of a mapping, sorted.
func (u Unstructured) Keys() []string {
	fields, _ := u.value.(map[string]any)
	return slices.Sorted(maps.Keys(fields))
}

// Exists implements Value.
func (u Unstructured) Exists() bool { return u.value != nil }
