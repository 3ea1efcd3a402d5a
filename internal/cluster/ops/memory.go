package ops

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/follow"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// A failure is tried again after firstRetry, and then at twice the delay each time.
const firstRetry, lastRetry = 100 * time.Millisecond, 2 * time.Minute

// lastRetryAfterConflict is short, since a conflict is no fault of the server's,
// and a workload whose pods crash has many.
const lastRetryAfterConflict = time.Second

// Memory is what one sync of a namespace leaves for the next, so that an object
// is read once in each of its versions. It holds no value. The zero value knows
// nothing, which costs requests and loses no roll.
type Memory struct {
	followers map[types.UID]*followerMemory
	// dropped are the baselines that were last deleted, which a cache may still show.
	dropped     []cluster.Identity
	answers     answers
	revocations revocations
	trust       Trust
}

type followerMemory struct {
	stored       storedBaseline
	observations map[marks.Name]observed
	pasts        map[roll.PodQuestion]cluster.PodPast
	// deleted are the stuck pods that were deleted, which a cache may still show.
	deleted  map[types.UID]bool
	assessed roll.Memory
	// slotSince is from the last assessment, for when none can be made.
	slotSince time.Time

	// failure is what the last attempt ended in, and stands until retryAt.
	failure error
	// unreadable means that it was a read that failed, so there is no assessment.
	unreadable bool
	retryAt    time.Time
	delay      time.Duration
}

// observed is an Observation, and what it was made for.
type observed struct {
	roll.Observation
	input follow.Input
}

// keepOnly forgets all but these followers, and makes room for each.
func (m *Memory) keepOnly(followers []*follow.Follower) {
	kept := make(map[types.UID]*followerMemory, len(followers))
	for _, f := range followers {
		if kept[f.UID] = m.followers[f.UID]; kept[f.UID] == nil {
			kept[f.UID] = &followerMemory{}
		}
	}
	m.followers = kept
}

func (m *followerMemory) noteDeleted(pod types.UID, stuck []cluster.Identity) {
	deleted := map[types.UID]bool{pod: true}
	for _, other := range stuck {
		deleted[other.UID] = deleted[other.UID] || m.deleted[other.UID]
	}
	m.deleted = deleted
}

// settle takes in the result of an attempt. After a failure nothing that was
// read is trusted, since a write that seemed to fail may not have.
func (m *followerMemory) settle(err error, now time.Time) {
	if m.failure = err; err == nil {
		m.retryAt, m.delay = time.Time{}, 0
		return
	}
	m.delay = min(max(2*m.delay, firstRetry), lastRetry)
	m.retryAt, m.stored.loaded = now.Add(m.delay), false
	if IsConflict(err) {
		m.retryAt = now.Add(min(m.delay, lastRetryAfterConflict))
	}
}

// isCurrent reports whether the inventory vouches for a version of an object,
// which is "" for its absence.
func isCurrent(inv *cluster.Inventory, name marks.Name, version string) bool {
	if meta := inv.Objects[name]; meta != nil {
		return meta.ResourceVersion == version && inv.Lists(meta.GroupKind())
	}
	return version == "" && inv.Lacks(name)
}
