// Package diff compares two renders, and says which workloads will roll and why.
// It reads the same plans that the filter applies. It names keys and fields, and
// never holds a value.
package diff

import (
	"cmp"
	"maps"
	"slices"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
)

// Result is what keyturn diff -o json prints.
type Result struct {
	Rolls    []Roll     `json:"rolls"`
	Unrolled []Unrolled `json:"unrolled"`
	// Created and Removed are the workloads that only one render has. They do not roll.
	Created []Named `json:"created"`
	Removed []Named `json:"removed"`
	// Hazards are rolls that need care.
	Hazards []Hazard `json:"hazards"`
	// Warnings are the filter's for the new render, then the diff's own, hazards included.
	Warnings []string `json:"warnings"`
	// AssumesAdopted means that the old render is raw, and was taken as filtered.
	AssumesAdopted bool `json:"-"`
}

// Named is a workload, as in "Deployment/web". Namespace is empty if it is not known.
type Named struct {
	Workload  string `json:"workload"`
	Namespace string `json:"namespace"`
}

// Roll is a workload whose pod template differs.
type Roll struct {
	Named
	Causes []Cause `json:"causes"`
	// Fields are the other fields of the pod template that differ.
	Fields []string `json:"fields"`
	// Only is Adoption or UnreadKeys if the roll has no other ground.
	Only Reason `json:"only,omitempty"`
}

// Cause is a Secret's part in a roll.
type Cause struct {
	Kind   string `json:"kind"`
	Secret string `json:"secret"`
	// Keys are those that were added, removed or changed.
	Keys   []string `json:"keys"`
	Reason Reason   `json:"reason"`
}

// Reason is how a Secret causes a roll.
type Reason string

// The reasons for a Cause.
const (
	// Content means that keys which the workload reads changed.
	Content Reason = "content"
	// UnreadKeys means that only other keys changed, which renames the copy all the same.
	UnreadKeys Reason = "unread-keys"
	// Adoption means that it is pinned or hashed for the first time.
	Adoption Reason = "adoption"
	// Removal means that it is no longer pinned or hashed.
	Removal Reason = "removal"
	// Certificate means that the Certificate which issues it changed.
	Certificate Reason = "certificate"
	// Stamping means that it is the same, but has a hash in place of a copy, or the reverse.
	Stamping Reason = "stamping"
	// Type means that its type changed.
	Type Reason = "type"
	// Rehashed means that it is the same, so the hash key or a TLS setting differs.
	Rehashed Reason = "rehashed"
)

// Unrolled is a changed Secret with readers that will not roll, or with none.
type Unrolled struct {
	Kind      string   `json:"kind"`
	Namespace string   `json:"namespace"`
	Secret    string   `json:"secret"`
	Keys      []string `json:"keys"`
	// Reason is why it is left alone, or "ignored" if it is pinned for other
	// readers, or "not-refiltered" if it was changed after the filter ran.
	Reason string `json:"reason"`
	// Producer is the object whose change a controller will carry into the Secret.
	// Keys is then empty unless the object lists them, as a SealedSecret does.
	Producer string `json:"producer,omitempty"`
	// Workloads keep the old value. Followers are rolled by the cluster side, if it
	// runs, and Restarted by another controller.
	Workloads []string `json:"workloads"`
	Followers []string `json:"followers"`
	Restarted []string `json:"restarted,omitempty"`
}

// Hazard is something to know about a workload before applying.
type Hazard struct {
	Named
	Message string `json:"message"`
}

// Options says how to compare.
type Options struct {
	plan.Options
	// Adopt says that the old render runs as it is, even if neither is filtered.
	Adopt bool
}

// Compare takes a filtered render as it is, and a raw one as the filter would
// leave it. The exception is a raw old render before a filtered new one: that is
// adoption, so the old one runs as it is.
func Compare(before, after *stream.Stream, opts Options) (*Result, error) {
	newIsFiltered := isFiltered(after)
	oldOpts := opts.Options
	if opts.Helm == "" && plan.WasForOldHelm(before) { // the same Helm will install the new render
		opts.Helm = config.UnknownHelm
	}
	newer, err := load(after, opts.Options, newIsFiltered, nil)
	if err != nil {
		return nil, err
	}
	oldIsAsIs := opts.Adopt || newIsFiltered || isFiltered(before) || (follows(before) && !follows(after))
	if oldIsAsIs { // filtering consumed its Config, if it had one
		oldOpts.Defaults, oldOpts.Helm = newer.Config, ""
		oldOpts.Defaults.Retain, oldOpts.Config.Retain = nil, nil
	}
	older, err := load(before, oldOpts, oldIsAsIs, newer)
	if err != nil {
		return nil, err
	}
	r := &Result{
		Rolls: []Roll{}, Hazards: []Hazard{}, Warnings: append([]string{}, newer.Warnings...),
		Created: onlyIn(newer, older), Removed: onlyIn(older, newer),
	}
	r.AssumesAdopted = !oldIsAsIs && len(older.Decisions) > 0
	// The shell says nothing when the command in <(...) fails.
	for i, name := range []string{"OLD", "NEW"} {
		if []*stream.Stream{before, after}[i].Objects == nil {
			r.Warnings = append(r.Warnings, name+" has no objects, so nothing can roll; check the command that made it")
		}
	}
	known := differences{}
	rolling := map[*inventory.Workload]bool{}
	for _, key := range slices.SortedFunc(maps.Keys(newer.workloads), compareKeys) {
		was, now := older.workloads[key], newer.workloads[key]
		if was == nil {
			continue
		}
		if roll, rolls := compareWorkloads(was, now, known); rolls {
			rolling[now.Workload.Workload] = true
			r.Rolls = append(r.Rolls, roll)
			r.addHazards(roll, was, now)
		}
	}
	r.addTLSHazards(older, newer)
	r.Unrolled = findUnrolled(older, newer, rolling, known)
	return r, nil
}

func onlyIn(s, other *side) []Named {
	found := []Named{}
	for _, key := range slices.SortedFunc(maps.Keys(s.workloads), compareKeys) {
		if other.workloads[key] == nil {
			found = append(found, s.workloads[key].named)
		}
	}
	return found
}

func compareKeys(a, b workloadKey) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.kind.String(), b.kind.String()), cmp.Compare(a.name, b.name))
}

// changed returns the keys that only one map has, or that differ, sorted.
func changed(a, b map[string]string) []string {
	keys := []string{}
	for key, value := range a {
		if other, found := b[key]; !found || other != value {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, found := a[key]; !found {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
