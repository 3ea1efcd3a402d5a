package follow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Pause is an annotation that keeps a workload from rolling.
type Pause struct {
	// Reason is Paused, NamespacePaused or, if its value is malformed, BadAnnotation.
	Reason  cluster.Reason
	Message string
}

// settings is cluster.Settings, parsed.
type settings struct {
	// asks means that the object says keyturn.dev/follow, however badly.
	asks           bool
	follow, ignore marks.NameList
	pause          *Pause
}

func (s *selector) parse(object cluster.Identity, raw cluster.Settings) settings {
	return settings{
		asks:   raw.Follow != "",
		follow: s.parseList(object, marks.Follow, raw.Follow), ignore: s.parseList(object, marks.Ignore, raw.Ignore),
		pause: s.parsePause(object, raw.Paused),
	}
}

// parseList keeps the good entries beside a bad one.
func (s *selector) parseList(object cluster.Identity, annotation, value string) marks.NameList {
	list, err := marks.ParseNameList(value)
	if err != nil {
		s.complain(object, cluster.BadAnnotation, "%s: %v", annotation, err)
	}
	list.Names = slices.DeleteFunc(list.Names, func(name marks.Name) bool {
		invalid := len(validation.IsDNS1123Subdomain(name.Name)) > 0
		if invalid {
			s.complain(object, cluster.BadAnnotation, "%s: %q cannot be the name of a %s; check its spelling", annotation, name.Name, name.Kind)
		}
		return invalid
	})
	return list
}

func (s *selector) parsePause(object cluster.Identity, value string) *Pause {
	reason, where := cluster.Paused, "the workload"
	if object.GroupKind() == cluster.NamespaceKind {
		reason, where = cluster.NamespacePaused, "the namespace"
	}
	switch {
	case refs.IsTrue(value):
		return &Pause{reason, fmt.Sprintf("%s has %s; remove it to roll", where, marks.Paused)}
	case slices.Contains([]string{"", "false", "no", "n", "off"}, strings.ToLower(value)):
		return nil
	}
	// Whoever wrote it wanted some rolls not to happen, and which is not known.
	message := fmt.Sprintf(`%s on %s is %q; write "true" or "false". Nothing rolls until then`, marks.Paused, where, value)
	s.complain(object, cluster.BadAnnotation, "%s", message)
	return &Pause{cluster.BadAnnotation, message}
}

// with adds other's lists. Where only one value can hold, the receiver's does.
func (a settings) with(b settings) settings {
	return settings{asks: a.asks || b.asks, follow: union(a.follow, b.follow), ignore: union(a.ignore, b.ignore), pause: cmp.Or(a.pause, b.pause)}
}

func union(a, b marks.NameList) marks.NameList {
	return marks.NameList{All: a.All || b.All, AllOf: slices.Concat(a.AllOf, b.AllOf), Names: slices.Concat(a.Names, b.Names)}
}
