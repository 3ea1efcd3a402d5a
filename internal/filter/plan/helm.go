package plan

import (
	"slices"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// suitHelm sees to it that Helm never deletes a copy which old pods still need:
// it keeps them or, if it could not roll back after that, it gets none. A user
// who has set Retain has made that choice.
func (p *Plan) suitHelm(helm config.HelmVersion) {
	switch {
	case helm.CanKeep():
		p.Config.Retain = append(p.Config.Retain, config.RetainHelm)
	case helm != "" || WasForOldHelm(p.Stream):
		p.isForOldHelm = true
	}
}

// WasForOldHelm reports whether an earlier run made no copies for the sake of its Helm.
func WasForOldHelm(s *stream.Stream) bool {
	return slices.ContainsFunc(s.Objects, func(o *stream.Object) bool { return o.Annotation(marks.NotCopied) == oldHelm.Name })
}
