// Package status puts together what `kubectl keyturn status` shows and what
// the controller raises as Events and metrics. It makes no request.
package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/kinds"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Facts is what is known of one namespace.
type Facts struct {
	Inventory *cluster.Inventory
	Verdicts  []gc.Verdict
	Followers []roll.Assessment
	// Problems are those that have been found already.
	Problems []cluster.Problem
	Edited   map[marks.Name]Edit
}

// Report is the state of a namespace, or of several.
type Report struct {
	Secrets   []Secret
	Followers []Follower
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
	Name     string       `json:"name"`
	Current  bool         `json:"current"`
	Deleting bool         `json:"deleting,omitempty"`
	Created  time.Time    `json:"created"`
	Pods     []string     `json:"pods"`
	HeldBy   []gc.Blocker `json:"heldBy"`
}

// Follower is a workload that follows something.
type Follower struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Baseline is false until sync has seen the workload.
	Baseline bool `json:"baseline"`
	// Pending is why a roll that is due has not been made, or empty if none is.
	// Message says more.
	Pending cluster.Reason `json:"pending,omitempty"`
	Message string         `json:"message,omitempty"`
	// Roll is progressing or failed while its last roll has not completed.
	Roll      kinds.Health `json:"roll,omitempty"`
	StalePods []string     `json:"stalePods"`
	Follows   []Followed   `json:"follows"`
}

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
	finder := newCopyFinder(f.Inventory)
	report := Report{
		Secrets:  secrets(f),
		Problems: slices.Concat(missingCopies(finder), stuckPods(finder), editedOriginals(f), blockedNamespace(f.Inventory)),
	}
	for _, a := range f.Followers {
		follower := FollowerOf(a)
		var causes []string
		if follower.StalePods, causes = stalePods(a); len(causes) > 0 {
			report.Problems = append(report.Problems, staleProblem(a, follower.StalePods, causes))
		}
		report.Followers = append(report.Followers, follower)
	}
	report.Problems = append(report.Problems, f.Problems...)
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
			Pods: []string{}, HeldBy: append([]gc.Blocker{}, v.Blockers...),
		}
		for _, blocker := range v.Blockers {
			if blocker.Kind == gc.Pod {
				version.Pods = append(version.Pods, strings.TrimPrefix(blocker.By, "Pod/"))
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

// FollowerOf describes an assessment, but for its StalePods.
func FollowerOf(a roll.Assessment) Follower {
	f := Follower{Namespace: a.Namespace, Workload: a.String(), Baseline: a.State != roll.FirstSeen, Follows: []Followed{}}
	switch {
	case a.Wait != nil:
		f.Pending, f.Message = a.Wait.Reason, a.Wait.Message
	case a.State == roll.Due:
		f.Pending = cluster.AwaitingSync
	}
	if last := a.Baseline.Last(); a.HasFailed() {
		f.Roll = kinds.Failed
	} else if last != nil && last.Outcome == baseline.UnderWay {
		f.Roll = kinds.Progressing
	}
	for _, o := range a.Objects {
		f.Follows = append(f.Follows, Followed{
			Kind: string(o.ID.Kind), Name: o.ID.Name, Exists: o.Exists, Pending: o.Cause != roll.NoCause, Changed: o.Changed, Expires: o.Expires,
		})
	}
	return f
}
