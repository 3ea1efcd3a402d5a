package ops

import (
	"context"
	"maps"
	"sync"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/roll"
)

// answerLasts is how long an answer about admission or a ServiceAccount serves
// all the workloads of a namespace that ask the same.
const answerLasts = 3 * time.Second

// answers is safe for concurrent use.
type answers struct {
	mu    sync.Mutex
	given map[cluster.Key]givenAnswer
}

type givenAnswer struct {
	roll.Answer
	at time.Time
}

func (a *answers) to(question cluster.Key, clock Clock, ask func() (bool, error)) roll.Answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	given, known := a.given[question]
	if !known || clock.Now().Sub(given.at) >= answerLasts {
		yes, err := ask()
		if given = (givenAnswer{roll.Answer{Given: true, Yes: yes, Err: err}, clock.Now()}); a.given == nil {
			a.given = map[cluster.Key]givenAnswer{}
		}
		maps.DeleteFunc(a.given, func(_ cluster.Key, old givenAnswer) bool { return given.at.Sub(old.at) >= answerLasts })
		a.given[question] = given
	}
	return given.Answer
}

// answer fetches what an assessment has asked about.
func (o *Ops) answer(ctx context.Context, p *Plan, step *Step, facts *roll.Facts) {
	asked, shared := step.Questions, &p.memory.answers
	if asked.Admission {
		// A pod that has just missed its pins outdates a yes.
		facts.Answers.Admission = shared.to(cluster.Key{Group: step.Group, Kind: step.Kind, Name: newestUnbound(step.Pods)}, o.Clock, func() (bool, error) {
			return o.Reader.Admits(ctx, step.Workload)
		})
	}
	if asked.Mountable {
		account := cluster.Key{Namespace: step.Namespace, Kind: "ServiceAccount", Name: step.Template.ServiceAccount}
		facts.Answers.Mountable = shared.to(account, o.Clock, func() (bool, error) { return o.Reader.MountsAnySecret(ctx, account) })
	}
	for _, q := range asked.Pods {
		if facts.Answers.Pods == nil {
			facts.Answers.Pods = map[roll.PodQuestion]cluster.PodPast{}
		}
		facts.Answers.Pods[q] = o.Reader.PodPast(ctx, cluster.Identity{Key: q.Pod, UID: q.UID}, q.ResourceVersion)
	}
}

// newestUnbound returns the name of the last pod that admission passed over, or "".
func newestUnbound(pods []*cluster.Pod) (name string) {
	var created time.Time
	for _, pod := range pods {
		if !pod.Created.Before(created) && pod.HasUnbound() {
			name, created = pod.Name, pod.Created
		}
	}
	return name
}
