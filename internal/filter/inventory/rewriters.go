package inventory

import (
	"cmp"
	"slices"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// maxRewriters keeps the list for each Secret short, and the time for all in proportion.
const maxRewriters = 5

// Rewriter is a workload whose ServiceAccount may write any object of a kind.
type Rewriter struct {
	*Workload
	// Role is the title of the role that lets it.
	Role string
}

// grant lets a ServiceAccount write every object of a kind, in a namespace or in all.
type grant struct {
	account scope[string]
	over    scope[refs.Kind]
	role    string
}

// Rewriters returns the first few workloads that may write the Secret among all
// others, whether or not they read it. A reader comes first.
func (inv *Inventory) Rewriters(s *Secret) (found []Rewriter) {
	rights := inv.findRights()
	if rights.grants == nil {
		return nil
	}
	if rights.rewriters == nil {
		rights.rewriters = inv.indexRewriters()
	}
	if reader, role := inv.RewritingReader(s); reader != nil {
		found = append(found, Rewriter{reader, role})
	}
	for _, rewriter := range within(rights.rewriters, scope[refs.Kind]{s.Kind, s.Namespace}) {
		found = withRewriter(found, rewriter)
	}
	return found
}

func (inv *Inventory) indexRewriters() map[scope[refs.Kind]][]Rewriter {
	byAccount := map[scope[string]][]Rewriter{}
	for _, w := range inv.Workloads {
		for _, pod := range w.Pods {
			for _, account := range []string{inv.accountOfPod(w, pod), anyAccount} {
				file(byAccount, scope[string]{account, inv.NamespaceOf(w.Object)}, Rewriter{Workload: w})
			}
		}
	}
	byKind := map[scope[refs.Kind]][]Rewriter{}
	for _, g := range inv.rights.grants {
		for _, holder := range within(byAccount, g.account) {
			file(byKind, g.over, Rewriter{holder.Workload, g.role})
		}
	}
	return byKind
}

// file and within are add and find of a scoped, for lists.
func file[Key comparable](index map[scope[Key]][]Rewriter, at scope[Key], r Rewriter) {
	for _, at := range []scope[Key]{at, {at.key, someNamespace}} {
		index[at] = withRewriter(index[at], r)
	}
}

func within[Key comparable](index map[scope[Key]][]Rewriter, at scope[Key]) []Rewriter {
	return slices.Concat(index[scope[Key]{at.key, cmp.Or(at.namespace, someNamespace)}], index[scope[Key]{at.key, ""}])
}

func withRewriter(list []Rewriter, r Rewriter) []Rewriter {
	if len(list) == maxRewriters || slices.ContainsFunc(list, func(other Rewriter) bool { return other.Workload == r.Workload }) {
		return list
	}
	return append(list, r)
}
