package stream

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"keyturn.dev/keyturn/internal/shared/lazy"
)

// document is one YAML document or JSON value.
type document struct {
	whole string // mark+head+body+tail
	mark  string // the file's byte order mark
	head  string // "---" and the rest of its line
	body  string
	tail  string // "..." and the rest of its line

	file         string
	number, line int  // within the file; line is that of the body's start
	joined       bool // it needs a marker to keep it apart from what comes before
	concatenated bool // it is JSON in a stream with no markers
	json         bool
	lineStarts   []int // filled in for the first message

	root         *Node // nil if it is empty or was not parsed
	objects      []*Object
	items        *Field // set if it is a List
	resourceList *Field

	edits *edit
	added []addition
}

// addition is an object that becomes a document of its own.
type addition struct {
	object *Node
	source string
}

// text is what gets parsed. It always ends its last line, as kubectl's reader
// does; that decides whether a closing block scalar ends in a line break.
func (d *document) text() string {
	if strings.HasSuffix(d.body, "\n") {
		return d.body
	}
	return d.body + d.newline()
}

func (d *document) newline() string {
	for _, part := range []string{d.body, d.head} {
		if i := strings.IndexByte(part, '\n'); i > 0 && part[i-1] == '\r' {
			return "\r\n"
		} else if i >= 0 {
			break
		}
	}
	return "\n"
}

func (d *document) read(budget *aliasBudget) error {
	if isBlank(d.body) || isCRD(d.body) {
		return nil
	}
	// The JSON decoder would replace bad UTF-8 in silence. The YAML parser refuses it.
	d.json = opensWithBrace(d.body) && utf8.ValidString(d.body) && json.Valid([]byte(d.body))
	root, fault := d.parse(d.text(), budget)
	if fault != nil {
		return d.errorAt(fault.offset, fault.problem)
	}
	if root.null {
		return nil
	}
	d.root = root
	// Kubernetes reads JSON between markers as YAML, which lacks these escapes.
	if d.json && d.joined && jsonOnlyEscape().MatchString(d.body) {
		d.edits = &edit{reencode: true}
	}
	return d.collect(&Field{node: root, document: d}, nil)
}

var jsonOnlyEscape = lazy.Regexp(`\\/|\\u[dD][89abAB]`)

func (d *document) parse(text string, budget *aliasBudget) (*Node, *fault) {
	if d.json {
		return parseJSON(text)
	}
	return parseYAML(text, budget, false)
}

// collect records the object at f, or the objects in it if it is a List.
func (d *document) collect(f *Field, list *Object) error {
	if f.node.kind != mappingNode {
		return d.errorAt(f.node.start, "this is not a Kubernetes object, which is a mapping with apiVersion and kind; check what the command before keyturn printed")
	}
	o := newObject(d, f)
	if list != nil && o.Kind == "" { // the items of a SecretList need not repeat their kind
		o.Group, o.Kind = list.Group, strings.TrimSuffix(list.Kind, "List")
	}
	items := f.Get("items")
	if !strings.HasSuffix(o.Kind, "List") || (!items.IsList() && o.Kind != "List" && !isResourceList(o)) {
		d.objects = append(d.objects, o)
		return nil
	}
	if list == nil {
		d.items = items
		if isResourceList(o) {
			d.resourceList = f
		}
	}
	if items.Exists() && !items.IsList() {
		return items.Errorf("items is not a list; put each object under its own dash")
	}
	for _, item := range items.Items() {
		if !item.Exists() {
			continue
		}
		if err := d.collect(item, o); err != nil {
			return err
		}
	}
	return nil
}

func isResourceList(o *Object) bool {
	return o.Kind == "ResourceList" && o.Group == "config.kubernetes.io"
}

const sourcePrefix = "# Source: "

// source returns the path in Helm's "# Source:" comment, or "".
func (d *document) source() string {
	for line := range strings.Lines(preamble(d.body)) {
		if path, found := strings.CutPrefix(line, sourcePrefix); found {
			return strings.TrimSpace(path)
		}
	}
	return ""
}

// write returns the document's text with its edits and additions.
func (d *document) write() (string, error) {
	if d.edits == nil && d.added == nil {
		return d.whole, nil
	}
	var out strings.Builder
	out.WriteString(d.mark)
	if d.edits == nil || !d.edits.remove {
		body, err := d.editedBody()
		if err != nil {
			return "", err
		}
		out.WriteString(d.head)
		out.WriteString(body)
	}
	newline := d.newline()
	for _, a := range d.added {
		if out.Len() > len(d.mark) && !strings.HasSuffix(out.String(), "\n") {
			out.WriteString(newline)
		}
		if !d.concatenated {
			out.WriteString(startMarker + newline)
		}
		if d.json {
			out.WriteString(d.encodeJSON(a.object))
			continue
		}
		if a.source != "" {
			out.WriteString(sourcePrefix + a.source + newline)
		}
		out.WriteString(emitter{newline: newline}.block(a.object, 0))
	}
	// An end marker with no document before it is not YAML.
	if out.Len() > len(d.mark) {
		out.WriteString(d.tail)
	}
	return out.String(), nil
}

func (d *document) editedBody() (string, error) {
	if d.edits == nil {
		return d.body, nil
	}
	text, spliced := d.splice()
	if !spliced {
		return d.reencode()
	}
	if !strings.HasSuffix(d.body, "\n") {
		text = strings.TrimSuffix(text, d.newline())
	}
	return text, nil
}
