// Package gc decides what holds each copy. A copy that nothing holds may be
// deleted, and whatever is unknown holds it. It makes no request and reads no
// clock.
package gc

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Policy is the user's part in the decision.
type Policy struct {
	MinAge time.Duration
	// IgnoreHistory gives up `rollout undo` to a revision that runs no pods.
	IgnoreHistory bool
}

// DefaultPolicy is what both programs use unless told otherwise.
var DefaultPolicy = Policy{MinAge: time.Hour}

// Reason is a kind of Hold.
type Reason string

// The reasons to keep a copy, in the order in which they are shown.
const (
	Current   Reason = "current"
	Template  Reason = "template"
	Job       Reason = "job"
	Pod       Reason = "pod"
	Consumer  Reason = "consumer"
	History   Reason = "history"
	Unknown   Reason = "unknown"
	Finalizer Reason = "finalizer"
	Mutable   Reason = "mutable"
	Young     Reason = "young"
)

var order = []Reason{Current, Template, Job, Pod, Consumer, History, Unknown, Finalizer, Mutable, Young}

// Hold is one reason to keep a copy.
type Hold struct {
	Reason Reason `json:"reason"`
	// By is the object, finalizer or circumstance.
	By string `json:"by"`
}

// Verdict is what holds one copy.
type Verdict struct {
	Copy  cluster.Meta
	Holds []Hold
}

// Free reports whether the copy may be deleted.
func (v Verdict) Free() bool { return len(v.Holds) == 0 }

// Has reports whether there is a hold for any of the reasons.
func (v Verdict) Has(reasons ...Reason) bool {
	return slices.ContainsFunc(v.Holds, func(h Hold) bool { return slices.Contains(reasons, h.Reason) })
}

// Named reports whether something refers to the copy, or may.
func (v Verdict) Named() bool { return v.Has(Current, Template, Job, Pod, Consumer, History, Unknown) }

// Add records a hold.
func (v *Verdict) Add(reason Reason, by string) {
	v.Holds = append(v.Holds, Hold{reason, by})
	slices.SortStableFunc(v.Holds, byReason)
}

func byReason(a, b Hold) int { return slices.Index(order, a.Reason) - slices.Index(order, b.Reason) }

// AddConsumer takes in one of the copy's consumers, as JSON, or the failure to
// read it. Where a custom kind keeps its references is not known here, so the
// name counts wherever it stands.
func (v *Verdict) AddConsumer(consumer marks.Consumer, content []byte, err error) {
	switch {
	case err != nil:
		v.Add(Unknown, fmt.Sprintf("%s: %v", consumer, err))
	case bytes.Contains(content, []byte(v.Copy.Name)):
		v.Add(Consumer, consumer.String())
	}
}

// Judge says what in the inventory holds each of the copies, which need not be
// in it any more. Their consumers are for AddConsumer.
func Judge(inv *cluster.Inventory, copies []cluster.Meta, policy Policy, now time.Time) []Verdict {
	uses := usesIn(inv, policy)
	verdicts := make([]Verdict, len(copies))
	for i, meta := range copies {
		v := Verdict{Copy: meta, Holds: slices.Clone(uses[meta.ID()])}
		slices.SortStableFunc(v.Holds, byReason)
		for _, err := range inv.Unlisted {
			v.Add(Unknown, err.Error())
		}
		if _, err := marks.ParseConsumers(meta.Consumers); err != nil {
			v.Add(Unknown, marks.Consumers+": "+err.Error())
		}
		for _, finalizer := range meta.Finalizers {
			if finalizer != marks.InUse {
				v.Add(Finalizer, finalizer)
			}
		}
		if policy.MinAge > 0 && now.Sub(meta.Created) < policy.MinAge {
			v.Add(Young, "younger than "+policy.MinAge.String())
		}
		verdicts[i] = v
	}
	return verdicts
}

func usesIn(inv *cluster.Inventory, policy Policy) map[marks.Name][]Hold {
	uses := map[marks.Name][]Hold{}
	for _, original := range inv.Select(func(m cluster.Meta) bool { return m.Current != "" }) {
		name := original.Sibling(original.Current)
		uses[name] = append(uses[name], Hold{Current, original.String()})
	}
	for _, holder := range inv.SortedHolders() {
		hold := Hold{Template, holder.String()}
		switch {
		case holder.Finished:
			continue
		case holder.Kind == cluster.Pod:
			hold.Reason = Pod
		case holder.Kind == cluster.Job:
			hold.Reason = Job
		case inv.IsHistory(holder) && policy.IgnoreHistory:
			continue
		case inv.IsHistory(holder):
			hold.Reason = History
		}
		for _, ref := range holder.Refs {
			if holds := uses[ref.ID]; len(holds) == 0 || holds[len(holds)-1] != hold {
				uses[ref.ID] = append(holds, hold)
			}
		}
	}
	return uses
}

// WantsInUse reports whether the copy should have the in-use finalizer.
func (v Verdict) WantsInUse(protect bool) bool {
	has := slices.Contains(v.Copy.Finalizers, marks.InUse)
	switch {
	// Helm cannot roll back to a copy that it has deleted but that still exists.
	case !protect || v.Copy.HelmDeletes:
		return false
	case v.Has(Pod):
		// An object that is being deleted takes no new finalizer.
		return has || !v.Copy.Deleting
	}
	return has && v.Has(Unknown)
}
