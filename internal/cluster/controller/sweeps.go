package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/status"
)

const (
	sweepWorkers = 2
	// sweepDelay gathers the many events of a rollout into few sweeps.
	sweepDelay = time.Second
	// No event tells that a kind can be listed again, or that a consumer has
	// let go of a copy. Only the second takes requests to find out.
	unlistedPoll = 5 * time.Second
	consumerPoll = time.Minute
)

// sweeps is the loop over namespaces. It works from the cache, and so makes no
// request while nothing changes.
type sweeps struct {
	*controller
	loop *loop

	mu     sync.Mutex
	states map[string]*sweepState
	// reports are the latest of each namespace, for the metrics.
	reports map[string]status.Report
}

// sweepState belongs to the worker that sweeps its namespace.
type sweepState struct {
	grace    gc.Grace
	edits    ops.Edits
	findings findings
	unknown  []cluster.Problem
	// spared are the copies that a dry run has named, or that are not immutable,
	// by the version at which that was found.
	spared map[types.UID]string
}

func newSweeps(c *controller) *sweeps {
	s := &sweeps{controller: c, states: map[string]*sweepState{}, reports: map[string]status.Report{}}
	s.loop = c.newLoop("sweeps", sweepWorkers, s.serve)
	return s
}

func (s *sweeps) soon(namespace string) {
	s.loop.queue.AddAfter(cluster.Key{Namespace: namespace, Kind: "Namespace", Name: namespace}, sweepDelay)
}

// isActive reports whether the namespace has had anything of keyturn's.
func (s *sweeps) isActive(namespace string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.states[namespace] != nil
}

func (s *sweeps) latest() []status.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.reports))
}

func (s *sweeps) serve(ctx context.Context, key cluster.Key) (time.Time, error) {
	s.mu.Lock()
	if s.states[key.Namespace] == nil {
		s.states[key.Namespace] = &sweepState{}
	}
	state := s.states[key.Namespace]
	s.mu.Unlock()

	inv := s.cache.Inventory(key.Namespace)
	lapsedErr := s.ops.DropLapsed(ctx, inv)
	verdicts := s.ops.Judge(ctx, inv, ops.Enough)
	state.unknown = s.events.raiseNew(state.unknown, unknownHolds(inv, verdicts))
	lifted, protectErr := s.ops.Protect(ctx, verdicts, s.options.Protect)
	s.announce(lifted)
	next, collectErr := s.collect(ctx, state, verdicts)
	edited, editedErr := s.ops.Edited(ctx, inv, &state.edits)

	report := status.Build(status.Facts{Inventory: inv, Verdicts: verdicts, Following: s.rolls.following(key.Namespace), Edited: edited})
	next = earliest(next, state.findings.raise(s.events, report.Problems, s.options.WarnAfter, time.Now()))
	err := errors.Join(lapsedErr, protectErr, collectErr, editedErr)

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(report.Secrets)+len(report.Workloads)+len(report.Problems)+len(inv.Unlisted) == 0 {
		delete(s.states, key.Namespace)
		delete(s.reports, key.Namespace)
		return time.Time{}, err
	}
	s.reports[key.Namespace] = report
	poll := s.options.Resync
	if len(inv.Unlisted) > 0 {
		poll = unlistedPoll
	} else if slices.ContainsFunc(verdicts, func(v gc.Verdict) bool { return v.Has(gc.Consumer, gc.Unknown) }) {
		poll = min(poll, consumerPoll)
	}
	return earliest(next, time.Now().Add(poll)), err
}

// collect deletes the copies whose grace is over, and returns when the next one's is.
func (s *sweeps) collect(ctx context.Context, state *sweepState, verdicts []gc.Verdict) (time.Time, error) {
	if !s.options.Collect {
		return time.Time{}, nil
	}
	ripe, next := state.grace.Sift(verdicts, s.options.GC, s.options.Grace, time.Now())
	spared := map[types.UID]string{}
	ripe = slices.DeleteFunc(ripe, func(v gc.Verdict) bool {
		if state.spared[v.Copy.UID] != v.Copy.ResourceVersion {
			return false
		}
		spared[v.Copy.UID] = v.Copy.ResourceVersion
		return true
	})
	state.spared = spared
	outcomes, err := s.ops.Collect(ctx, ripe)
	s.announce(outcomes)
	for _, outcome := range outcomes {
		switch {
		case outcome.Has(gc.Mutable), outcome.Fate == ops.Deleted && s.options.DryRun:
			spared[outcome.Copy.UID] = outcome.Copy.ResourceVersion
		case outcome.Fate == ops.Kept:
			state.grace.Restart(outcome.Copy.UID)
			next = earliest(next, time.Now().Add(sweepDelay))
		}
	}
	return next, err
}

func (s *sweeps) announce(outcomes []ops.Outcome) {
	for _, outcome := range outcomes {
		counter := s.metrics.collected
		switch outcome.Fate {
		case ops.Kept:
			continue
		case ops.Deleted:
			s.events.normal(outcome.Copy.Identity, "Collected", fmt.Sprintf("nothing uses this copy of %s, so it is deleted", outcome.Copy.Source))
		case ops.Restored:
			counter = s.metrics.restored
			s.events.warn(outcome.Copy.Identity, "Restored", "the copy was deleted and has been put back, because of "+outcome.Holds[0].By)
		}
		if !s.options.DryRun {
			counter.WithLabelValues(outcome.Copy.Namespace).Inc()
		}
	}
}

// unknownHolds tells of the copies that stay because a consumer cannot be read.
// The cache has told of what it cannot list.
func unknownHolds(inv *cluster.Inventory, verdicts []gc.Verdict) (problems []cluster.Problem) {
	for _, v := range verdicts {
		for _, hold := range v.Holds {
			if hold.Reason == gc.Unknown && len(inv.Unlisted) == 0 {
				problems = append(problems, cluster.Problem{Object: v.Copy.Identity, Reason: cluster.UnknownUse, Message: "the copy is kept: " + hold.By})
			}
		}
	}
	return problems
}
