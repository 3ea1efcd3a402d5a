package harness

import (
	"testing"
	"time"
)

const (
	// patience is long because it is only spent on a failure or a busy machine.
	patience     = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
)

// Eventually waits for check to return nil, and fails with its last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := poll(check); err != nil {
		t.Fatalf("still not so after %s: %v", patience, err)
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

func poll(check func() error) error {
	for start := time.Now(); ; time.Sleep(pollInterval) {
		if err := check(); err == nil || time.Since(start) > patience {
			return err
		}
	}
}
