package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Producer is an object that makes a controller write a Secret.
type Producer struct {
	*stream.Object
	Secret *Secret
	// Tool is the writer's name, or "" if only the Config knows of it.
	Tool string
	// Mark is set if the object is the Secret itself, as in "annotation example.com/fill".
	Mark string

	rule *objectRule
}

// IsCertificate reports whether an object is a cert-manager Certificate.
func IsCertificate(o *stream.Object) bool {
	return o.Group == "cert-manager.io" && o.Kind == "Certificate"
}

// Inputs returns what the producer makes the Secret from, for comparing two
// renders: by key as far as it lists keys, and by path for the rest.
func (p *Producer) Inputs() (byKey, byPath map[string]string) {
	byKey, byPath = map[string]string{}, map[string]string{}
	if p.rule == nil {
		return byKey, byPath
	}
	if p.rule.keys != "" {
		for key, value := range at(p.Field, p.rule.keys).Entries() {
			if value.IsScalar() {
				byKey[key] = value.Text()
			} else { // no key to show: it may be the rest of a value, as in {password: abc,def}
				byPath[key] = ""
				maps.Copy(byPath, value.Leaves())
			}
		}
	}
	for _, path := range p.rule.content {
		maps.Copy(byPath, at(p.Field, path).Leaves())
	}
	return byKey, byPath
}

// liveAnnotation returns an annotation that the stream gives the Secret, itself
// or through a producer.
func (s *Secret) liveAnnotation(key string) string {
	if s.Producers == nil {
		return s.Annotation(key)
	}
	value, known := s.liveAnnotations[key]
	if known {
		return value
	}
	value = s.Annotation(key)
	for _, p := range s.Producers {
		if p.rule != nil && p.rule.annotations != "" {
			value = cmp.Or(at(p.Field, p.rule.annotations).Get(key).Text(), value)
		}
	}
	s.liveAnnotations[key] = value
	return value
}

type toolRule[Rule any] struct {
	tool string
	rule Rule
}

type markKey struct {
	in  place
	key string
}

// writerIndex finds the rules of Writers by what an object shows.
type writerIndex struct {
	byKind map[string][]toolRule[*objectRule]
	byMark map[markKey]toolRule[markRule]
}

var indexOfWriters = sync.OnceValue(func() writerIndex {
	index := writerIndex{map[string][]toolRule[*objectRule]{}, map[markKey]toolRule[markRule]{}}
	for _, w := range Writers {
		for i := range w.objects {
			for kind := range strings.FieldsSeq(w.objects[i].kinds) {
				index.byKind[kind] = append(index.byKind[kind], toolRule[*objectRule]{w.Tool, &w.objects[i]})
			}
		}
		for _, r := range w.marks {
			index.byMark[markKey{r.in, r.key}] = toolRule[markRule]{w.Tool, r}
		}
	}
	return index
})

func rulesOf(producers []config.Producer) map[string][]toolRule[*objectRule] {
	rules := map[string][]toolRule[*objectRule]{}
	for _, p := range producers { // the Config was validated
		rule := &objectRule{group: p.Group, kinds: p.Kind, name: p.Path, namespace: p.NamespaceField, content: inSpec}
		if p.ConfigMap {
			rule.makes = refs.ConfigMap
		}
		if p.ClusterWide {
			rule.reach = everywhere
		}
		rules[p.Kind] = append(rules[p.Kind], toolRule[*objectRule]{rule: rule})
	}
	return rules
}

// claim is a producer that has yet to be tied to its Secrets.
type claim struct {
	Producer
	id ID
	// reach is set if it writes the name in many namespaces, and reaches tests for those.
	reach   *namespaces
	reaches func(namespace string) bool
}

// gatherProducers ties producers to their Secrets, and returns the claims that
// have to wait until the workloads' references are known.
func (inv *Inventory) gatherProducers() (waiting []claim) {
	index, own := indexOfWriters(), rulesOf(inv.config.Producers)
	for _, o := range inv.Objects {
		rules := [][]toolRule[*objectRule]{index.byKind[o.Kind], own[o.Kind], nil}
		if strings.Contains(o.Group, ".") && o.Group != rbacGroup {
			rules[2] = index.byKind[anyKind]
		}
		for _, list := range rules {
			for _, r := range list {
				for _, t := range r.rule.targets(o) {
					if c := inv.claimOf(o, r, t); inv.canWait(c) {
						waiting = append(waiting, c)
					} else {
						inv.addProducer(inv.known(c.id), c.Producer)
					}
				}
			}
		}
	}
	for _, s := range inv.Secrets {
		if o := s.Object(); o != nil && s.CopyOf() == "" {
			if tool, mark := inv.markOn(s); mark != "" {
				inv.addProducer(s, Producer{Object: o, Tool: tool, Mark: mark})
			}
		}
	}
	inv.doubtNamesakes()
	return waiting
}

func (inv *Inventory) claimOf(o *stream.Object, r toolRule[*objectRule], t target) claim {
	c := claim{Producer: Producer{Object: o, Tool: r.tool, rule: r.rule}, id: inv.idOf(t.kind, t.name, o)}
	c.id.Namespace = cmp.Or(textAt(t.holder, r.rule.namespace), c.id.Namespace)
	if r.rule.reach != nil {
		c.reach = new(r.rule.reach(o, t.holder))
	}
	return c
}

// canWait reports whether a claim is better settled after the references. One on a
// Secret that the stream does not define changes nothing for its readers, who
// follow it either way, so it need not put their namespace in doubt. The kinds
// that are matched in any group do, as --strict pipelines rely on their warning.
func (inv *Inventory) canWait(c claim) bool {
	isOptional := c.rule.group != "" || c.rule.kinds == anyKind
	return c.reach != nil || (isOptional && !slices.ContainsFunc(inv.Matches(c.id), (*Secret).InStream))
}

// settle ties the waiting claims to their Secrets. Of those that reach many
// namespaces, the first is enough for each Secret.
func (inv *Inventory) settle(waiting []claim) (err error) {
	wide, tester := map[marks.Name][]claim{}, newReachTester()
	for _, c := range waiting {
		if c.reach == nil {
			inv.addProducer(inv.known(c.id), c.Producer)
			continue
		}
		if c.reaches, err = tester.testFor(c); err != nil {
			return err
		}
		wide[c.id.Local()] = append(wide[c.id.Local()], c)
	}
	if len(wide) == 0 {
		return nil
	}
	for _, s := range inv.Secrets {
		// Their reach is partly a guess, which the Secret's owner can overrule.
		if strings.EqualFold(s.Annotation(marks.Pin), "true") {
			continue
		}
		for _, c := range wide[s.Local()] {
			// A replicator's source is not its own target.
			isSource := c.Kind == string(s.Kind) && (c.id == s.ID || !s.InStream() && MaybeSame(c.id.Namespace, s.Namespace))
			if !isSource && (s.Namespace == "" || c.reaches(s.Namespace)) {
				inv.addProducer(inv.known(s.ID), c.Producer)
				break
			}
		}
	}
	return nil
}

func (inv *Inventory) addProducer(s *Secret, p Producer) {
	if len(s.Producers) == 0 || s.Producers[len(s.Producers)-1].Object != p.Object {
		p.Secret = s
		s.Producers, s.liveAnnotations = append(s.Producers, &p), map[string]string{}
		inv.Producers = append(inv.Producers, &p)
	}
}

// checkProducers keeps the time for a reader, who may ask each producer, within bounds.
func (inv *Inventory) checkProducers() error {
	for _, s := range inv.Secrets {
		if len(s.Producers) > maxSources {
			return s.Producers[maxSources].Errorf("the objects that write the %s %q are past the limit of %d; split the input", s.Kind, s.Name, maxSources)
		}
	}
	return nil
}

// markOn returns the first mark on a Secret that says that something else writes it.
func (inv *Inventory) markOn(s *Secret) (tool, mark string) {
	o, known := s.Object(), indexOfWriters().byMark
	isMark := func(in place, key, value string, prefixes []string) bool {
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
		if r, found := known[markKey{in, key}]; found && r.rule.accepts(s.Kind, value) {
			tool = r.tool
		} else if !slices.ContainsFunc(prefixes, hasPrefix) || hasPrefix(config.Group+"/") {
			return false
		}
		mark = string(in) + " " + key
		return true
	}
	for key, value := range o.Annotations() {
		if isMark(annotation, key, value, inv.config.ProducerAnnotations) {
			return tool, mark
		}
	}
	for key, value := range o.Labels() {
		if isMark(label, key, value, inv.config.ProducerLabels) {
			return tool, mark
		}
	}
	for key, value := range o.DataEntries() {
		if isMark(dataKey, key, value, nil) {
			break
		}
	}
	return tool, mark
}

// doubtNamesakes marks the Secrets that match a producer only by name.
func (inv *Inventory) doubtNamesakes() {
	if len(inv.Producers) == 0 {
		return
	}
	for name, namesakes := range inv.byName {
		homeless := inv.byID[ID{Kind: name.Kind, Name: name.Name}]
		for _, s := range namesakes {
			if homeless != nil && s != homeless {
				s.Unsure = homeless.Producers != nil
				homeless.Unsure = homeless.Unsure || s.Producers != nil
			}
		}
	}
}
