// Package roll decides when a workload must roll because something that it
// follows has changed. It makes no request and reads no clock.
package roll

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Reading is how a workload reads one Secret or ConfigMap, all uses together.
type Reading struct {
	ID marks.Name
	// All means that it reads every key, and so any that is added.
	All bool
	// Keys are the keys that it reads by name.
	Keys []string
	// Required means that a pod cannot start without the object, nor without
	// any of RequiredKeys.
	Required     bool
	RequiredKeys []string
	// Optional means that pods use the object, and start without it. Neither
	// holds for an object that is read only through the API.
	Optional bool
}

func (r Reading) reads(key string) bool { return r.All || slices.Contains(r.Keys, key) }

// Mounted returns what a workload's containers are given, by name.
func Mounted(workload cluster.Holder) []Reading {
	readings := map[marks.Name]Reading{}
	for _, ref := range workload.Refs {
		if ref.Kubelet {
			continue
		}
		r := readings[ref.ID]
		r.ID = ref.ID
		r.All = r.All || ref.Keys == nil
		r.Keys = append(r.Keys, ref.Keys...)
		if !ref.Optional {
			r.Required = true
			r.RequiredKeys = append(r.RequiredKeys, ref.Keys...)
		}
		r.Optional = !r.Required
		readings[ref.ID] = r
	}
	return slices.SortedFunc(maps.Values(readings), byName)
}

// Followed returns what a workload follows, by name, and what is wrong with its
// annotations. A bad entry does not spoil the others.
func Followed(workload cluster.Holder) ([]Reading, []cluster.Problem) {
	var problems []cluster.Problem
	complain := func(annotation string, err error) {
		if err != nil {
			problems = append(problems, cluster.Problem{Object: workload.Identity, Reason: cluster.BadAnnotation, Message: annotation + ": " + err.Error()})
		}
	}
	follow, err := marks.ParseNameList(workload.Workload.Follow)
	complain(marks.Follow, err)
	ignore, err := marks.ParseNameList(workload.Workload.Ignore)
	complain(marks.Ignore, err)

	readings := slices.DeleteFunc(Mounted(workload), func(r Reading) bool { return !follow.Has(r.ID) })
	for _, name := range follow.Names {
		if !slices.ContainsFunc(readings, func(r Reading) bool { return r.ID == name }) {
			readings = append(readings, Reading{ID: name, All: true})
		}
	}
	readings = slices.DeleteFunc(readings, func(r Reading) bool {
		switch {
		case len(validation.IsDNS1123Subdomain(r.ID.Name)) > 0:
			complain(marks.Follow, fmt.Errorf("%q cannot be the name of a %s; check its spelling", r.ID.Name, r.ID.Kind))
			return true
		case r.ID == BaselineName(workload.Key):
			complain(marks.Follow, fmt.Errorf("%s is this workload's baseline, which changes at each roll; take it out", r.ID))
			return true
		}
		return ignore.Has(r.ID)
	})
	slices.SortFunc(readings, byName)
	return readings, problems
}

func byName(a, b Reading) int { return cmp.Compare(a.ID.String(), b.ID.String()) }
