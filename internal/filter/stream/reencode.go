package stream

import (
	"bytes"
	"strings"

	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"
)

// reencode writes the whole document afresh, with its aliases expanded and its
// edits made. Scalars keep their spelling.
//
// Two checks prove the result. Encoded without the edits, the document must
// mean to Kubernetes' own reader what the input does; and encoded with them, it
// must parse to the input plus the edits.
func (d *document) reencode() (string, error) {
	if d.json {
		return d.encodeJSON(d.edits.apply(d.root)), nil
	}
	opening := preamble(d.body)
	root, fault := parseYAML(d.text()[len(opening):], nil, true)
	meaning, err := yaml.YAMLToJSON([]byte(undoubled(d.text())))
	if fault != nil || err != nil {
		return "", d.errorAt(d.root.start, "Kubernetes cannot read this document; check its !!tags, and that no key is null")
	}
	if d.head != "" && !strings.HasSuffix(strings.TrimSuffix(d.head, byteOrderMark), "\n") {
		opening = "\n" // a block cannot start on the marker's line
	}
	want := d.edits.apply(root)
	// The library mangles some block scalars and comments. Without them it is exact.
	for _, keepLooks := range []bool{true, false} {
		unedited, err := yaml.YAMLToJSON([]byte(encodeYAML(root, keepLooks)))
		if err != nil || !bytes.Equal(unedited, meaning) {
			continue
		}
		text := encodeYAML(want, keepLooks)
		if got, fault := parseYAML(text, nil, false); fault == nil && equal(got, want) {
			return opening + strings.ReplaceAll(text, "\n", d.newline()), nil
		}
	}
	return "", d.errorAt(d.root.start, "this document cannot be edited without changing its meaning; write it without aliases, tags and repeated keys")
}

// encodeYAML returns "" if the library refuses, which then fails the checks.
func encodeYAML(n *Node, keepLooks bool) string {
	text, err := kyaml.Marshal(toLibrary(n, keepLooks))
	if err != nil {
		return ""
	}
	return string(text)
}

func toLibrary(n *Node, keepLooks bool) *kyaml.Node {
	out := &kyaml.Node{Kind: kyaml.ScalarNode, Value: n.text, Style: libraryStyles[n.style]}
	switch {
	case n.kind != scalarNode:
		out.Kind = kyaml.SequenceNode
		if n.kind == mappingNode {
			out.Kind = kyaml.MappingNode
		}
		if !keepLooks {
			out.Style = 0
		}
		for i := range n.children {
			out.Content = append(out.Content, toLibrary(&n.children[i], keepLooks))
		}
	case n.null: // inside brackets, the library would write an empty one as ''
		out.Value, out.Style = "null", 0
	case n.style == auto && !suitsPlain(n.text, false), n.style != auto && n.style != bare && !keepLooks:
		out.Style = kyaml.DoubleQuotedStyle
	}
	if tag := n.tag(); tag != "" {
		out.Tag, out.Style = tag, out.Style|kyaml.TaggedStyle
	}
	if keepLooks && n.rare != nil {
		out.HeadComment, out.LineComment, out.FootComment = n.rare.headComment, n.rare.lineComment, n.rare.footComment
	}
	return out
}
