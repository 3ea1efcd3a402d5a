package controller

import (
	"context"
	"fmt"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
)

// formerPoll is how often the leaves are looked at while a former CA is published.
const formerPoll = 10 * time.Minute

// publishing is the loop over published CA Secrets. It has one worker.
type publishing struct {
	*controller
	loop   *loop
	raised map[cluster.Key][]cluster.Problem
}

func newPublishing(c *controller) *publishing {
	p := &publishing{controller: c, raised: map[cluster.Key][]cluster.Problem{}}
	p.loop = c.newLoop("publishing", 1, p.serve)
	return p
}

func (p *publishing) serve(ctx context.Context, target cluster.Key) (time.Time, error) {
	sources := p.cache.Publishers(target.Namespace, target.Name)
	if len(sources) == 0 {
		delete(p.raised, target)
		return time.Time{}, nil
	}
	d, err := p.ops.Publish(ctx, target, sources)
	if err != nil {
		p.events.failed(sources[0].Identity, "PublishFailed", err)
		return time.Time{}, err
	}
	p.raised[target] = p.events.raiseNew(p.raised[target], d.Problems)
	if d.Write {
		p.events.normal(sources[0].Identity, "CAPublished", fmt.Sprintf("%s holds %s", target, d.Contents()))
	}
	if d.Former > 0 {
		return time.Now().Add(min(formerPoll, p.options.Resync)), nil
	}
	return time.Now().Add(p.options.Resync), nil
}
