package roll

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/follow"
)

// Question asks how far a pod had come when an object was written. Kubernetes
// keeps times to the second, and a deploy does both within one.
type Question struct {
	Pod cluster.Key
	UID types.UID
	// ResourceVersion is the object's.
	ResourceVersion string
}

func (a *assessor) ask(pod *cluster.Pod, seen Observation) cluster.PodPast {
	question := Question{Pod: pod.Key, UID: pod.UID, ResourceVersion: seen.ResourceVersion}
	past, answered := a.facts.Answers[question]
	if !answered && !slices.Contains(a.Questions, question) {
		a.Questions = append(a.Questions, question)
	}
	return past
}

// createdAfter reports whether it is certain that a pod is younger than the content.
func (a *assessor) createdAfter(pod *cluster.Pod, seen Observation) bool {
	return pod.Created.After(seen.Changed) || pod.Created.Equal(seen.Changed) && a.ask(pod, seen) == cluster.NotCreated
}

// allCreatedAfter reports whether something else has replaced the pods already.
// With no pods in sight that is not known.
func (a *assessor) allCreatedAfter(seen Observation) bool {
	if len(a.Pods) == 0 || !a.facts.Inventory.ListsPods() || slices.ContainsFunc(a.Pods, func(pod *cluster.Pod) bool { return pod.Created.Before(seen.Changed) }) {
		return false
	}
	all := true
	for _, pod := range a.Pods { // It asks all its questions at once.
		all = a.createdAfter(pod, seen) && all
	}
	return all
}

// podsMissedArrival reports whether a pod may lack the content of an object that
// did not exist when the baseline was last written.
func (a *assessor) podsMissedArrival(input follow.Input, seen Observation) bool {
	rewritten := seen.Changed.After(seen.created)
	switch {
	case input.Optional:
		return !a.allCreatedAfter(seen)
	case !input.Required:
		// An app that reads it through the API waits for it in a way of its own.
		return rewritten && !a.allCreatedAfter(seen)
	case !a.facts.Inventory.ListsPods():
		return rewritten
	}
	// Pods that require it start by themselves, but perhaps on a value that it no
	// longer has. Its times do not show a removed key, so its version is asked about.
	missed := false
	for _, pod := range a.Pods {
		started := pod.FirstStart()
		switch {
		case started.IsZero():
		case started.Before(seen.Changed):
			return true
		default:
			past := a.ask(pod, seen)
			missed = missed || past == cluster.HadStarted || past == cluster.PastUnknown && started.Equal(seen.Changed)
		}
	}
	return missed
}
