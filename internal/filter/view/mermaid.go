package view

import (
	"fmt"
	"strings"

	"keyturn.dev/keyturn/render"
)

// shape is the brackets around a node's label.
type shape struct{ open, close string }

var (
	issuerShape   = shape{"{{", "}}"}
	producerShape = shape{"[/", "/]"}
	secretShape   = shape{"(", ")"}
	copyShape     = shape{"[[", "]]"}
	workloadShape = shape{"[", "]"}
)

// graph is a flowchart. Its nodes have made-up ids, so names appear only in labels.
type graph struct {
	names        namer
	ids          map[[2]string]string
	nodes, edges []string
	drawn        map[string]bool
}

// ExplainMermaid draws the way from issuers and producers, through Secrets and
// their copies, to workloads.
func ExplainMermaid(r *render.Report) string {
	g := graph{names: namespacesOf(r), ids: map[[2]string]string{}, drawn: map[string]bool{}}
	// A reader with no namespace of its own may have been matched to a Secret with one, or the reverse.
	known, elsewhere := map[[2]string]bool{}, map[string]string{}
	for _, w := range r.Workloads {
		known[[2]string{w.Namespace, w.Workload}], elsewhere[w.Workload] = true, w.Namespace
	}
	for _, s := range r.Secrets {
		from := g.node(secretShape, s.Namespace, s.Kind+"/"+s.Name, s.Reason)
		arrow := "-.->"
		if s.Copy != "" {
			to := g.node(copyShape, s.Namespace, s.Kind+"/"+s.Copy, "")
			g.edge(from, "-->|copy|", to)
			from, arrow = to, "-->"
		}
		for _, consumer := range s.Consumers {
			namespace := s.Namespace
			if !known[[2]string{namespace, consumer}] {
				namespace = elsewhere[consumer]
			}
			g.edge(from, arrow, g.node(workloadShape, namespace, consumer, ""))
		}
	}
	for _, p := range r.Producers {
		if p.Producer == p.Secret { // a stub for a replicator
			continue
		}
		producer := g.node(producerShape, p.Namespace, p.Producer, "")
		g.edge(producer, "-->|writes|", g.node(secretShape, p.Namespace, p.Secret, ""))
		if p.Issuer == "" {
			continue
		}
		namespace := p.Namespace
		if strings.Contains(p.Issuer, "ClusterIssuer/") {
			namespace = ""
		}
		issuer := g.node(issuerShape, namespace, p.Issuer, "")
		g.edge(issuer, "-->|signs|", producer)
		if p.IssuerSecret != "" {
			g.edge(g.node(secretShape, p.Namespace, p.IssuerSecret, ""), "-->|CA|", issuer)
		}
	}
	return "flowchart LR\n" + strings.Join(g.nodes, "") + strings.Join(g.edges, "")
}

// node draws an object unless it is there already, and returns its id.
func (g *graph) node(s shape, namespace, title, note string) string {
	key := [2]string{namespace, title}
	if g.ids[key] == "" {
		g.ids[key] = fmt.Sprintf("n%d", len(g.ids)+1)
		label := escape(g.names.name(namespace, title), "#%d;")
		if note != "" {
			label += "<br>" + note
		}
		g.nodes = append(g.nodes, fmt.Sprintf("  %s%s\"%s\"%s\n", g.ids[key], s.open, label, s.close))
	}
	return g.ids[key]
}

func (g *graph) edge(from, arrow, to string) {
	if line := fmt.Sprintf("  %s %s %s\n", from, arrow, to); !g.drawn[line] {
		g.drawn[line] = true
		g.edges = append(g.edges, line)
	}
}

// escape writes every character that could be markup as an entity, in the given format.
func escape(text, entity string) string {
	var out strings.Builder
	for _, r := range text {
		if strings.ContainsRune(nameCharacters, r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, entity, r)
		}
	}
	return out.String()
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-./"
