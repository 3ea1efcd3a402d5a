package admission

import (
	"fmt"
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
	"keyturn.dev/keyturn/internal/testkit"
)

func TestTheChartHasThePolicyOfTheTables(t *testing.T) {
	testkit.Golden(t, "../../../deploy/keyturn-controller/templates/_admission-generated.tpl", fmt.Sprintf(
		`{{/* Generated from the tables in internal/shared/refs by: go test ./internal/cluster/admission -update */}}

{{- define "keyturn.admission.builtInKinds" -}}
%s{{- end }}

{{- define "keyturn.admission.bind" -}}
%s{{- end }}
`, builtInKinds(), bindPolicy()))
}

func builtInKinds() string {
	var out strings.Builder
	for _, kind := range kinds.New() {
		if kind.Followed {
			fmt.Fprintf(&out, "- {group: %s, kind: %s, resource: %s, path: %s}\n", kind.Group, kind.Kind, kind.Resource, kind.Templates)
		}
	}
	return out.String()
}

// bindPolicy is Bind in CEL. It has one mutation, since the API server encodes
// and decodes the pod for each.
func bindPolicy() string {
	var out strings.Builder
	out.WriteString("variables:\n")
	variable := func(name, comment, expression string) {
		if comment != "" {
			fmt.Fprintf(&out, "  # %s\n", comment)
		}
		fmt.Fprintf(&out, "  - name: %s\n    expression: >-\n      %s\n", name, strings.ReplaceAll(expression, "\n", "\n      "))
	}
	var prefixes []string
	for _, kind := range refs.Kinds {
		prefixes = append(prefixes, marks.Name{Kind: kind}.String())
	}
	variable("entries", "The well-formed ones.", fmt.Sprintf(
		"string(object.metadata.annotations['%s']).split(',').filter(entry,\nentry.matches('^(%s)%s=%s$') && size(entry) - entry.indexOf('/') <= %d)",
		marks.Pins, strings.Join(prefixes, "|"), stemPattern, copies.SuffixPattern, len("/=")+copies.MaxStem+copies.SuffixDigits))
	variable("objects", "", "variables.entries.map(entry, entry.split('=')[0])")
	variable("sorted", "", "variables.objects.isSorted()")
	variable("pins", "The first entry for each object, as secret/db: secret/db-SUFFIX. Only sorted ones, as keyturn writes them, take linear time.",
		"variables.objects.transformMapEntry(i, id,\n"+
			"variables.sorted ? (i == 0 || variables.objects[i - 1] != id) : variables.objects.indexOf(id) == i,\n"+
			"{id: variables.entries[i].replace('=', '-')})")
	variable("copies", "", "variables.pins.transformMapEntry(id, copy, {copy: true})")
	variable("names", "A copy is never bound again.", "variables.pins.transformMap(id, copy, !(id in variables.copies), copy.split('/')[1])")

	var patches []string
	for i, place := range places {
		name := fmt.Sprint("place", i)
		variable(name, "", namesAt(place))
		patches = append(patches, "variables."+name+".transformList(path, name, JSONPatch{op: 'replace', path: path, value: name})")
	}
	fmt.Fprintf(&out, "mutations:\n  - patchType: JSONPatch\n    jsonPatch:\n      expression: >-\n        %s\n", strings.Join(patches, " +\n        "))
	return out.String()
}

// namesAt returns CEL for the map from JSON pointer to new name, for one place.
// Maps are what nests: this CEL cannot flatten a list of lists.
func namesAt(place refs.Place) string {
	lists := strings.Split(place.Path.String()+"."+place.Field, "[].")
	field := lists[len(lists)-1]
	lists = lists[:len(lists)-1]
	optional := strings.NewReplacer(".", ".?").Replace
	var out strings.Builder
	element, pointer := "object.spec", "'/spec"
	for depth, list := range lists {
		// Not orValue, since a list can also be null, as the sources of an empty projected volume are.
		fmt.Fprintf(&out, "(%s%s[?0].hasValue() ? %[1]s.%[3]s : dyn([])).transformMapEntry(i%[4]d, item%[4]d,\n", element, optional("."+list), list, depth)
		element = fmt.Sprint("item", depth)
		pointer += fmt.Sprintf("/%s/' + string(i%d) + '", strings.ReplaceAll(list, ".", "/"), depth)
	}
	prefix := marks.Name{Kind: place.Kind}.String()
	fmt.Fprintf(&out, "'%s' + %s%s.orValue('') in variables.names,\n{%s/%s': variables.names['%[1]s' + %[2]s.%[6]s]}",
		prefix, element, optional("."+field), pointer, strings.ReplaceAll(field, ".", "/"), field)
	return out.String() + strings.Repeat(")", len(lists))
}
