package follow

import (
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Input is a Secret or a ConfigMap, and how a workload reads it. One that is
// neither Required nor Optional is read through the API, in full.
type Input struct {
	ID marks.Name
	copies.Reading
}

// IsMounted reports whether the kubelet gives the object to the containers.
func (i Input) IsMounted() bool { return i.Required || i.Optional }

func mounted(template cluster.Template) []Input {
	inputs := map[marks.Name]Input{}
	for _, ref := range template.Refs {
		if !ref.Kubelet {
			input := inputs[ref.ID]
			input.ID = ref.ID
			input.Add(ref.Use)
			inputs[ref.ID] = input
		}
	}
	return slices.SortedFunc(maps.Values(inputs), byName)
}

// inputs returns what a workload follows. A namespace's entries cover only what
// the containers read; the workload's own can also name what it reads by itself.
func (s *selector) inputs(f *Follower, own, inherited settings) []Input {
	all := own.with(inherited)
	inputs := slices.DeleteFunc(slices.Clone(f.Mounted), func(i Input) bool { return !all.follow.Has(i.ID) || all.ignore.Has(i.ID) })
	for _, name := range own.follow.Names {
		switch {
		case all.ignore.Has(name) || slices.ContainsFunc(inputs, func(i Input) bool { return i.ID == name }):
		case name == baseline.Name(f.Key):
			s.complain(f.Identity, cluster.BadAnnotation, "%s: %s is this workload's baseline, which changes at each roll; take it out", marks.Follow, name)
		case s.readsCopyOf(f, name):
			// The filter rolls it, by giving it another copy.
		default:
			inputs = append(inputs, Input{ID: name, Reading: copies.Reading{All: true}})
			if s.inv.Lacks(name) {
				s.complain(f.Identity, cluster.FollowedNotFound, "%s names %s, which does not exist and which its containers do not read; "+
					"if a later step such as kustomize's namePrefix renamed it, write the new name", marks.Follow, name)
			}
		}
	}
	slices.SortFunc(inputs, byName)
	return inputs
}

func (s *selector) readsCopyOf(f *Follower, original marks.Name) bool {
	return slices.ContainsFunc(f.Mounted, func(i Input) bool {
		if meta := s.inv.Objects[i.ID]; meta != nil {
			return meta.IsCopy() && meta.Sibling(meta.Source) == original
		}
		// The copy may be applied a moment after the workload.
		stem, _, _ := copies.Split(i.ID.Name)
		meta := s.inv.Objects[original]
		return i.ID.Kind == original.Kind && stem == original.Name && meta != nil && meta.Current != ""
	})
}

func byName(a, b Input) int { return a.ID.Compare(b.ID) }
