package record

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"keyturn.dev/keyturn/internal/cluster/decide/checks"
	"keyturn.dev/keyturn/internal/cluster/decide/rules"
	"keyturn.dev/keyturn/internal/cluster/observe/health"
	"keyturn.dev/keyturn/internal/cluster/store/history"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// These forms are in the CRD's schema, and Parse checks them again, since a
// cluster's CRD may be another. What is stored ends up in suggested commands.

const (
	namePattern   = `[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?`
	objectPattern = `(secret|configmap)/` + namePattern
	// maxText is the most characters of a message.
	maxText = 1024
)

func form(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)$`) }

// forms are by the name that a field's tags give, and typeForms by its type.
var (
	forms = map[string]*regexp.Regexp{
		"version":  form(copies.SuffixPattern),
		"checksum": form(`[0-9a-f]{16}`),
		"key":      form(`[-._a-zA-Z0-9]{1,253}`),
		"workload": form(`[A-Z][A-Za-z0-9.-]{0,317}/` + namePattern),
		"choice":   form(objectPattern + `|(secret|configmap)/\*`),
		"name":     form(namePattern),
		"text":     form(`[^\x00-\x1f\x7f]*`),
	}
	typeForms = map[reflect.Type]*regexp.Regexp{
		reflect.TypeFor[marks.Name]():      form(objectPattern),
		reflect.TypeFor[copies.Pins]():     form(`(` + objectPattern + `=` + copies.SuffixPattern + `,?)*`),
		reflect.TypeFor[Duration]():        form(`([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+`),
		reflect.TypeFor[checks.Result]():   oneOf(checks.Passed, checks.Failed),
		reflect.TypeFor[rules.Phase]():     oneOf(rules.Moving, rules.Watched, rules.Returning),
		reflect.TypeFor[health.State]():    oneOf(health.Healthy, health.Sick, health.Down, health.Empty),
		reflect.TypeFor[history.Purpose](): oneOf(history.Rotation, history.Adoption, history.Unpinning, history.Repair, history.Rollback, history.Forward, history.Undo, history.Deploy, history.Halt),
		reflect.TypeFor[history.Outcome](): oneOf(history.Completed, history.Failed, history.RolledBack, history.Superseded, history.NothingRestarted),
	}
	timeType = reflect.TypeFor[time.Time]()
)

func oneOf[T ~string](values ...T) *regexp.Regexp {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return form(strings.Join(texts, "|"))
}

// field is what the tags of one say. is and key name the forms of its strings, and of the keys of its map.
type field struct {
	name, doc, is, key string
	required, atomic   bool
}

func fieldOf(f reflect.StructField) field {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return field{name, f.Tag.Get("doc"), f.Tag.Get("is"), f.Tag.Get("key"), f.Tag.Get("required") != "", f.Tag.Get("atomic") != ""}
}

// knownFields has a []field for each struct, since reading tags is most of the cost of a check.
var knownFields sync.Map

func fieldsOf(t reflect.Type) (all []field) {
	if known, isKnown := knownFields.Load(t); isKnown {
		return known.([]field)
	}
	for f := range t.Fields() {
		all = append(all, fieldOf(f))
	}
	knownFields.Store(t, all)
	return all
}

func (f field) formOf(t reflect.Type) *regexp.Regexp {
	if byType := typeForms[t]; byType != nil || t.Kind() != reflect.String {
		return byType
	}
	return forms[f.is]
}

func check(v reflect.Value, f field) error {
	fits := true
	switch pattern, kind := f.formOf(v.Type()), v.Kind(); {
	case pattern != nil:
		fits = hasForm(v, pattern)
	case kind == reflect.Int || kind == reflect.Int64:
		fits = v.Int() >= 0
	case kind == reflect.Pointer && !v.IsNil():
		return check(v.Elem(), f)
	case kind == reflect.Slice || kind == reflect.Map:
		for key, item := range v.Seq2() {
			err := check(item, f)
			if err == nil && kind == reflect.Map {
				err = check(key, field{name: f.name, is: f.key})
			}
			if err != nil {
				return err
			}
		}
	case kind == reflect.Struct && v.Type() != timeType:
		return checkFields(v)
	}
	if !fits {
		return fmt.Errorf("its field %s has the wrong form", f.name)
	}
	return nil
}

func hasForm(v reflect.Value, pattern *regexp.Regexp) bool {
	switch value := v.Interface().(type) {
	case Duration:
		return value >= 0
	case fmt.Stringer:
		return pattern.MatchString(value.String())
	}
	return pattern.MatchString(v.String()) && utf8.RuneCountInString(v.String()) <= maxText
}

func checkFields(v reflect.Value) error {
	for i, f := range fieldsOf(v.Type()) {
		switch one := v.Field(i); {
		case !one.IsZero() && (one.Kind() != reflect.Slice || one.Len() > 0):
			if err := check(one, f); err != nil {
				return err
			}
		case f.required:
			return fmt.Errorf("its field %s is missing", f.name)
		}
	}
	return nil
}

// Text makes a message fit to be stored.
func Text(message string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return ' '
		}
		return r
	}, message))
	return string(runes[:min(len(runes), maxText)])
}

// IsRoll reports whether a record could hold a roll.
func IsRoll(roll history.Roll) bool { return check(reflect.ValueOf(roll), field{}) == nil }

// IsKey reports whether text could be a key of a Secret or a ConfigMap.
func IsKey(text string) bool { return forms["key"].MatchString(text) }
