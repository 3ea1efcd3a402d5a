package roll

import (
	"fmt"
	"sync"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
)

// maxDebounces bounds the wait for content that never comes to rest.
const maxDebounces = 12

// Debounce follows the changes behind one workload's next roll.
type Debounce struct {
	liveHash    string
	first, last time.Time
}

// Check waits until the roll's content has been the same for quiet.
func (b *Debounce) Check(liveHash string, quiet time.Duration, now time.Time) *Wait {
	if b.liveHash == "" {
		b.first = now
	}
	if b.liveHash != liveHash {
		b.liveHash, b.last = liveHash, now
	}
	until := b.last.Add(quiet)
	if limit := b.first.Add(maxDebounces * quiet); until.After(limit) {
		until = limit
	}
	if !now.Before(until) {
		return nil
	}
	return &Wait{Reason: cluster.Debouncing, Message: "more changes may follow", Until: until}
}

// Limits caps the rolls in flight.
type Limits struct {
	// MaxInFlight is no cap if it is 0.
	MaxInFlight int
	// Timeout is how long a roll that does not finish counts against the cap.
	Timeout time.Duration
}

// DefaultLimits is what both programs use unless told otherwise.
var DefaultLimits = Limits{MaxInFlight: 5, Timeout: 10 * time.Minute}

// Slots counts the rolls in flight. It learns of them from the workloads
// themselves, so the count survives a restart. It is safe for concurrent use.
type Slots struct {
	limits Limits
	mu     sync.Mutex
	taken  map[cluster.Key]slot
}

type slot struct {
	since time.Time
	// before is the generation that the roll started from, until a later one is seen.
	before int64
}

// NewSlots returns Slots with nothing in flight.
func NewSlots(limits Limits) *Slots { return &Slots{limits: limits, taken: map[cluster.Key]slot{}} }

// Observe takes in the latest state of a workload.
func (s *Slots) Observe(h cluster.Holder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.taken[h.Key]
	since := latest(taken.since, h.Workload.RolledAt)
	switch {
	case h.Workload.Generation <= taken.before:
	case h.Workload.Rolling && !since.IsZero():
		s.taken[h.Key] = slot{since: since}
	default:
		delete(s.taken, h.Key)
	}
}

// Forget frees the slot of a workload that is gone.
func (s *Slots) Forget(key cluster.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.taken, key)
}

// Cancel frees a slot that was taken for a roll which was then not made.
func (s *Slots) Cancel(key cluster.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[key].before != 0 {
		delete(s.taken, key)
	}
}

// InFlight returns the workloads that have a slot.
func (s *Slots) InFlight(now time.Time) []cluster.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inFlight(now)
}

// Full reports whether Take would refuse the workload.
func (s *Slots) Full(key cluster.Key, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.full(key, now)
}

// Take gives the workload a slot, or says that it must wait for one.
func (s *Slots) Take(h cluster.Holder, now time.Time) *Wait {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full(h.Key, now) {
		return &Wait{Reason: cluster.Queued, Message: fmt.Sprintf("the cap of %d on rolls in flight is reached", s.limits.MaxInFlight)}
	}
	s.taken[h.Key] = slot{since: now, before: h.Workload.Generation}
	return nil
}

func (s *Slots) full(key cluster.Key, now time.Time) bool {
	count := len(s.inFlight(now))
	_, hasSlot := s.taken[key]
	return !hasSlot && s.limits.MaxInFlight > 0 && count >= s.limits.MaxInFlight
}

func (s *Slots) inFlight(now time.Time) []cluster.Key {
	var keys []cluster.Key
	for key, taken := range s.taken {
		if now.Sub(taken.since) < s.limits.Timeout {
			keys = append(keys, key)
		} else {
			delete(s.taken, key)
		}
	}
	return keys
}
