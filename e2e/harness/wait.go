package harness

import (
	"testing"
	"time"
)

const (
	// patience is long because it is only spent on a failure or a busy machine.
	patience     = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
	longestRest  = 2 * time.Second
)

// Eventually waits for check to return nil, and fails with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, patience, check)
}

// Within is Eventually with a limit of the caller's.
func Within(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	if err := pollFor(limit, check); err != nil {
		t.Fatalf("still not so after %s: %v", limit, err)
	}
}

// Consistently fails if check returns an error at any time within period.
func Consistently(t testing.TB, period time.Duration, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(pollInterval) {
		elapsed := time.Since(start)
		if err := check(); err != nil {
			t.Fatalf("no longer so after %s: %v", elapsed.Round(time.Millisecond), err)
		}
		if elapsed >= period {
			return
		}
	}
}

func poll(check func() error) error { return pollFor(patience, check) }

// pollFor rests for as long as a slow check took, so that on a busy machine it
// leaves time for what it is waiting for.
func pollFor(limit time.Duration, check func() error) error {
	for start := time.Now(); ; {
		asked := time.Now()
		if err := check(); err == nil || asked.Sub(start) > limit {
			return err
		}
		time.Sleep(min(max(time.Since(asked), pollInterval), longestRest))
	}
}
