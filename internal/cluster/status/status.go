// Package status puts together what `kubectl keyturn status` shows and what
// the controller raises as Events and metrics. It makes no request.
package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Facts is what is known of one namespace.
type Facts struct {
	Inventory *cluster.Inventory
	Verdicts  []gc.Verdict
	Following map[cluster.Key]Following
	// Edited holds the keys in which an original differs from its current copy.
	Edited map[marks.Name][]string
}

// Following is what sync last made of a workload.
type Following struct {
	Sights []roll.Sight
	// Due means that a roll is pending, and Wait may say what for.
	Due  bool
	Wait *roll.Wait
	// Unseen means that it has no baseline yet.
	Unseen bool
}

// Report is the state of a namespace, or of several.
type Report struct {
	Secrets   []Secret
	Workloads []Workload
	Problems  []cluster.Problem
}

// Secret is a pinned Secret or ConfigMap.
type Secret struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Versions are its copies, the current one first and then the newest.
	Versions []Version `json:"versions"`
}

// Version is one copy.
type Version struct {
	Name     string    `json:"name"`
	Current  bool      `json:"current"`
	Deleting bool      `json:"deleting,omitempty"`
	Created  time.Time `json:"created"`
	Pods     []string  `json:"pods"`
	HeldBy   []gc.Hold `json:"heldBy"`
}

// Workload is one that follows something.
type Workload struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Baseline is false until sync has seen the workload.
	Baseline bool `json:"baseline"`
	// Pending is why a roll that is due has not been made, or empty if none is.
	Pending   cluster.Reason `json:"pending,omitempty"`
	StalePods []string       `json:"stalePods"`
	Follows   []Followed     `json:"follows"`
}

// AwaitingSync is Workload.Pending for a roll that nothing stands in the way of.
const AwaitingSync cluster.Reason = "AwaitingSync"

// Followed is one object that a workload follows.
type Followed struct {
	Kind    string    `json:"kind"`
	Name    string    `json:"name"`
	Exists  bool      `json:"exists"`
	Pending bool      `json:"pending"`
	Changed time.Time `json:"changed,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// Build makes the report for one namespace.
func Build(f Facts) Report {
	holders := f.Inventory.SortedHolders()
	report := Report{Secrets: secrets(f), Problems: slices.Concat(missingCopies(f.Inventory, holders), editedOriginals(f))}
	pods := map[cluster.Key][]cluster.Holder{}
	for _, h := range holders {
		if h.Kind == cluster.Pod && !h.Started.IsZero() && !h.Deleting {
			owner := f.Inventory.Top(h).Key
			pods[owner] = append(pods[owner], h)
		}
	}
	for _, h := range holders {
		following, found := f.Following[h.Key]
		if !found {
			continue
		}
		w := workload(h.Key, following)
		var causes []string
		if w.StalePods, causes = stalePods(pods[h.Key], following.Sights); len(causes) > 0 {
			report.Problems = append(report.Problems, staleProblem(h, following, w.StalePods, causes))
		}
		report.Workloads = append(report.Workloads, w)
	}
	return report
}

func secrets(f Facts) []Secret {
	var all []Secret
	index := map[marks.Name]int{}
	for _, v := range f.Verdicts {
		source := v.Copy.Sibling(v.Copy.Source)
		if _, found := index[source]; !found {
			index[source] = len(all)
			all = append(all, Secret{Namespace: v.Copy.Namespace, Kind: v.Copy.Kind, Name: v.Copy.Source})
		}
		version := Version{
			Name: v.Copy.Name, Current: v.Has(gc.Current), Deleting: v.Copy.Deleting, Created: v.Copy.Created,
			Pods: []string{}, HeldBy: append([]gc.Hold{}, v.Holds...),
		}
		for _, hold := range v.Holds {
			if hold.Reason == gc.Pod {
				version.Pods = append(version.Pods, strings.TrimPrefix(hold.By, cluster.Pod+"/"))
			}
		}
		secret := &all[index[source]]
		secret.Versions = append(secret.Versions, version)
	}
	rank := map[bool]int{true: 0, false: 1}
	for _, secret := range all {
		slices.SortStableFunc(secret.Versions, func(a, b Version) int {
			return cmp.Or(rank[a.Current]-rank[b.Current], b.Created.Compare(a.Created))
		})
	}
	return all
}

func workload(key cluster.Key, following Following) Workload {
	w := Workload{Namespace: key.Namespace, Workload: key.String(), Baseline: !following.Unseen, Pending: following.Pending(), Follows: []Followed{}}
	for _, s := range following.Sights {
		w.Follows = append(w.Follows, Followed{
			Kind: string(s.ID.Kind), Name: s.ID.Name, Exists: s.Exists, Pending: s.Pending, Changed: s.Changed, Expires: s.Expires,
		})
	}
	return w
}

// Pending says why a roll that is due has not been made, or is empty if none is.
func (f Following) Pending() cluster.Reason {
	switch {
	case f.Wait != nil:
		return f.Wait.Reason
	case f.Due:
		return AwaitingSync
	}
	return ""
}
