package config

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/filter/suggest"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Parse reads a file that holds one Config. apiVersion and kind may be left out.
func Parse(in stream.Input) (Config, error) {
	s, err := stream.Read(in)
	switch {
	case err != nil:
		return Config{}, err
	case len(s.Objects) == 0:
		return Config{}, nil
	case len(s.Objects) > 1:
		return Config{}, s.Objects[1].Errorf("a Config file holds one document; merge this one into the first")
	}
	return Decode(s.Objects[0])
}

// Decode reads and checks a Config document.
//
// It walks the document itself, where a JSON decoder would lose the line
// numbers, and would turn a setting's unquoted "no" into "false".
func Decode(o *stream.Object) (Config, error) {
	for _, want := range [][2]string{{"kind", Kind}, {"apiVersion", APIVersion}} {
		if f := o.Get(want[0]); f.Exists() && f.Text() != want[1] {
			return Config{}, f.Errorf("%s is %q, but keyturn is configured by apiVersion: %s, kind: %s", want[0], f.Text(), APIVersion, Kind)
		}
	}
	var c Config
	d := decoder{top: o.Field, seen: map[string]*stream.Field{}}
	if err := d.decode(o.Field, reflect.ValueOf(&c).Elem()); err != nil {
		return Config{}, err
	}
	if bad, found := errors.AsType[*FieldError](Validate(c)); found {
		return Config{}, d.nearest(bad.Path).Errorf("%s", bad)
	}
	if err := checkCreateIsStated(o.Field); err != nil {
		return Config{}, err
	}
	return c, nil
}

type decoder struct {
	top  *stream.Field
	seen map[string]*stream.Field // by path
}

// nearest returns the field at path, or its closest ancestor in the document.
func (d decoder) nearest(path string) *stream.Field {
	for d.seen[path] == nil {
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return d.seen[path]
}

func (d decoder) decode(f *stream.Field, into reflect.Value) error {
	d.seen[f.Path()] = f
	if !f.Exists() {
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(f, into.Elem())
	case reflect.Slice:
		return d.decodeList(f, into)
	case reflect.Struct, reflect.Map:
		return d.decodeMapping(f, into)
	case reflect.Bool:
		if !refs.IsTrue(f.Text()) && !isFalse(f.Text()) {
			return f.Errorf("%s must be true or false", f.Path())
		}
		into.SetBool(refs.IsTrue(f.Text()))
	case reflect.Int:
		number, err := strconv.ParseInt(f.Text(), 10, 32)
		if err != nil {
			return f.Errorf("%s must be a whole number", f.Path())
		}
		into.SetInt(number)
	default:
		if !f.IsScalar() {
			return f.Errorf("%s must be one piece of text, not a list or a mapping", f.Path())
		}
		into.SetString(f.Text())
	}
	return nil
}

func isFalse(text string) bool {
	switch strings.ToLower(text) {
	case "false", "no", "n", "off":
		return true
	}
	return false
}

func (d decoder) decodeList(f *stream.Field, into reflect.Value) error {
	if !f.IsList() {
		return f.Errorf("%s must be a list; put it in [brackets], or each item under a dash", f.Path())
	}
	items := f.Items()
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.decode(item, into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) decodeMapping(f *stream.Field, into reflect.Value) error {
	if !f.IsMapping() {
		return f.Errorf("%s must be a mapping; write it as key: value lines", f.Path())
	}
	if into.Kind() == reflect.Map {
		into.Set(reflect.MakeMap(into.Type()))
	}
	for key, value := range f.Entries() {
		if f == d.top && (key == "apiVersion" || key == "kind" || key == "metadata") {
			continue
		}
		if into.Kind() == reflect.Map {
			element := reflect.New(into.Type().Elem()).Elem()
			if err := d.decode(value, element); err != nil {
				return err
			}
			into.SetMapIndex(reflect.ValueOf(key), element)
			continue
		}
		field, err := fieldNamed(into, key)
		if err != nil {
			return value.Errorf("unknown field %s; %s", value.Path(), err)
		}
		if err := d.decode(value, field); err != nil {
			return err
		}
	}
	return nil
}

func fieldNamed(parent reflect.Value, key string) (reflect.Value, error) {
	var names []string
	for _, field := range reflect.VisibleFields(parent.Type()) {
		if field.Anonymous { // its own fields follow
			continue
		}
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == key {
			return parent.FieldByIndex(field.Index), nil
		}
		names = append(names, name)
	}
	if near := suggest.Closest(key, names); near != "" {
		return reflect.Value{}, fmt.Errorf("did you mean %s?", near)
	}
	return reflect.Value{}, fmt.Errorf("the fields here are %s", strings.Join(names, ", "))
}
