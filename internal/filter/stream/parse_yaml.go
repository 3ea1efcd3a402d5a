package stream

import (
	"errors"
	"io"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// fault is a problem at an offset of a document's text. It never quotes the text.
type fault struct {
	offset  int
	problem string
}

var errSecondDocument = errors.New("a second document starts without a --- line of its own")

// doubledCRLF ends the lines of a file that was converted for Windows twice. YAML
// sees two line breaks there, but kubectl drops one CR first, and so sees one.
const doubledCRLF = "\r\r\n"

func undoubled(text string) string { return strings.ReplaceAll(text, doubledCRLF, "\r\n") }

func decodeYAML(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(undoubled(text)))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return &yaml.Node{Content: []*yaml.Node{{Kind: yaml.ScalarNode}}}, nil
	} else if err != nil {
		return nil, err
	}
	switch err := decoder.Decode(&second); {
	case err == nil:
		return nil, errSecondDocument
	case !errors.Is(err, io.EOF):
		return nil, err
	}
	return &document, nil
}

// parseYAML takes a nil budget for text that was within its budget before an edit.
func parseYAML(text string, budget *aliasBudget, keepComments bool) (*Node, *fault) {
	document, err := decodeYAML(text)
	if err != nil {
		return nil, syntaxFault(text, err)
	}
	c := converter{cursor: cursor{text: text}, keepComments: keepComments, budget: budget}
	root := &Node{}
	c.convert(root, document.Content[0], 1)
	root.simple = c.anchors == nil && !c.sawRare
	if keepComments && root.rare != nil {
		root.rare.headComment = strings.TrimSpace(document.HeadComment + "\n" + root.rare.headComment)
		root.rare.footComment = strings.TrimSpace(root.rare.footComment + "\n" + document.FootComment)
	}
	return root, c.fault
}

// converter turns the parser's tree into Nodes, and enforces the limits.
type converter struct {
	cursor
	keepComments bool
	sawRare      bool
	anchors      map[*yaml.Node]anchor
	budget       *aliasBudget
	fault        *fault
}

// measure is the size of a value with its aliases expanded.
type measure struct{ bytes, depth int }

type anchor struct {
	node *Node
	measure
}

func (c *converter) fail(n *Node, problem string) {
	if c.fault == nil {
		c.fault = &fault{n.start, problem}
	}
}

func (c *converter) convert(n *Node, from *yaml.Node, depth int) measure {
	n.start = c.seek(from.Line-1, from.Column-1)
	if depth > maxDepth {
		c.fail(n, tooDeep)
	}
	if c.fault != nil {
		return measure{}
	}
	if from.Kind == yaml.AliasNode {
		return c.expand(n, from, depth)
	}
	n.style = styleOf(from)
	if tag := c.tagOf(n, from); tag != "" || c.keepComments {
		n.rare = &rare{tag: tag, headComment: from.HeadComment, lineComment: from.LineComment, footComment: from.FootComment}
	}
	size := measure{nodeWeight + len(from.Value), 1}
	if len(from.Content) > 0 {
		n.children = make([]Node, len(from.Content))
	}
	for i, child := range from.Content {
		m := c.convert(&n.children[i], child, depth+1)
		size = measure{size.bytes + m.bytes, max(size.depth, m.depth+1)}
	}
	switch from.Kind {
	case yaml.MappingNode:
		n.kind = mappingNode
		c.resolveKeys(n)
	case yaml.SequenceNode:
		n.kind = listNode
	default:
		n.text = from.Value
		n.null = n.tag() != stringTag && (from.Tag == yaml.NodeTagNull || (n.text == "" && n.style == bare && n.tag() == ""))
	}
	c.sawRare = c.sawRare || n.rare != nil
	if from.Anchor != "" {
		if c.anchors == nil {
			c.anchors = map[*yaml.Node]anchor{}
		}
		c.anchors[from] = anchor{n, size}
	}
	return size
}

const stringTag = "!!str"

// tagOf returns the tag that is written on a node. The parser drops a lone "!",
// which Kubernetes takes to mean a string.
func (c *converter) tagOf(n *Node, from *yaml.Node) string {
	if from.Style&yaml.TaggedStyle != 0 {
		return from.Tag
	}
	text, at := layout(c.text), n.start
	if strings.HasPrefix(c.text[at:], "&") && from.Anchor != "" {
		at = text.skipBlank(at+1+len(from.Anchor), whitespace)
	}
	rest, isTagged := strings.CutPrefix(c.text[at:], "!")
	if !isTagged || from.Kind != yaml.ScalarNode {
		return ""
	}
	// After an empty value's anchor, a tag that has text behind it is the next key's.
	rest = strings.TrimLeft(rest, " \t")
	if from.Value != "" || at == n.start || rest == "" || strings.ContainsAny(rest[:1], "\r\n#,]}") {
		return stringTag
	}
	return ""
}

func (c *converter) expand(n *Node, from *yaml.Node, depth int) measure {
	target, complete := c.anchors[from.Alias]
	switch refusal := c.budget.spend(target.bytes); {
	case !complete:
		c.fail(n, "an alias stands inside its own anchor, so it expands without limit; write the value out")
	case refusal != "":
		c.fail(n, refusal)
	case depth-1+target.depth > maxDepth:
		c.fail(n, tooDeep)
	default:
		start := n.start
		*n = *target.node
		n.start, n.alias = start, true
		if c.keepComments {
			n.rare = &rare{tag: n.tag(), headComment: from.HeadComment, lineComment: from.LineComment, footComment: from.FootComment}
		}
	}
	return target.measure
}

// resolveKeys applies merge keys and drops duplicates. Kubernetes takes entries
// in the order written, so a merge overrides the keys above it.
func (c *converter) resolveKeys(n *Node) {
	merges := false
	for key := range n.entries() {
		if key.kind != scalarNode {
			c.fail(key, "a key is a list or a mapping; if this is a {{ template }}, render it first")
		}
		merges = merges || isMergeKey(key)
	}
	entries := n.children
	if merges {
		entries = nil
		for key, value := range n.entries() {
			if !isMergeKey(key) {
				entries = append(entries, *key, *value)
				continue
			}
			sources := []Node{*value}
			if value.kind == listNode && !value.alias {
				sources = value.children
			}
			for i := len(sources) - 1; i >= 0; i-- { // the first source wins
				if sources[i].kind != mappingNode {
					c.fail(key, "<< is given something that is not a mapping; give it an alias of one, or a list of those")
					return
				}
				entries = append(entries, sources[i].children...)
			}
		}
	}
	if entries = lastWins(entries); merges || len(entries) < len(n.children) {
		if n.rare == nil {
			n.rare = &rare{}
		}
		n.rare.written, n.children = n.children, entries
	}
}

func isMergeKey(key *Node) bool {
	return key.text == "<<" && !key.alias && (key.tag() == yaml.MergeTag || (key.style == bare && key.tag() == ""))
}

// libraryStyles gives the parser's name for each style.
var libraryStyles = [...]yaml.Style{
	flow:    yaml.FlowStyle,
	single:  yaml.SingleQuotedStyle,
	double:  yaml.DoubleQuotedStyle,
	literal: yaml.LiteralStyle,
	folded:  yaml.FoldedStyle,
	auto:    0,
	quoted:  yaml.DoubleQuotedStyle,
}

func styleOf(n *yaml.Node) style {
	for s := flow; s <= folded; s++ {
		if n.Style&libraryStyles[s] != 0 {
			return s
		}
	}
	return bare
}
