package roll

import (
	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
)

// Questions are facts that take a request each, and so are fetched only once an
// Assessment turns out to hang on them. It is then made again.
type Questions struct {
	Pods []PodQuestion
	// Admission asks whether admission serves the workload's namespace and kind.
	Admission bool
	// Mountable asks whether its ServiceAccount lets pods mount Secrets that it does not list.
	Mountable bool
}

// Any reports whether there is a question.
func (q Questions) Any() bool { return len(q.Pods) > 0 || q.Admission || q.Mountable }

// PodQuestion asks how far a pod had come when an object was written. Kubernetes
// keeps times to the second, and a deploy does both within one.
type PodQuestion struct {
	Pod cluster.Key
	UID types.UID
	// ResourceVersion is the object's.
	ResourceVersion string
}

// Answers are to Questions.
type Answers struct {
	Pods                 map[PodQuestion]cluster.PodPast
	Admission, Mountable Answer
}

// Answer is to a question of yes or no.
type Answer struct {
	Given, Yes bool
	// Err is why it could not be found out.
	Err error
}

func (a Answer) isYes() bool { return a.Given && a.Err == nil && a.Yes }
func (a Answer) isNo() bool  { return a.Given && a.Err == nil && !a.Yes }

func (a *assessor) admission() Answer {
	a.Questions.Admission = !a.facts.Answers.Admission.Given
	return a.facts.Answers.Admission
}

func (a *assessor) mountable() Answer {
	a.Questions.Mountable = !a.facts.Answers.Mountable.Given
	return a.facts.Answers.Mountable
}
