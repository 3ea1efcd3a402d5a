package roll

import (
	"time"

	"keyturn.dev/keyturn/internal/shared/marks"
)

// Policy is the user's part in the decisions.
type Policy struct {
	// Debounce is how long content must stay the same before it is rolled.
	Debounce time.Duration
	// MaxInFlight is no cap if it is 0.
	MaxInFlight int
	// Timeout is how long a roll may count against the cap, and how long it may go
	// without progress before it has failed.
	Timeout time.Duration
	// Soak is how long a stage must be healthy before the next one starts.
	Soak time.Duration
	// LoopLimit and LoopWindow set the guard against loops, which a limit of 0 turns off.
	LoopLimit  int
	LoopWindow time.Duration
	// Force makes each workload's roll once, if no more than caution keeps it
	// waiting, and IgnorePause makes it despite keyturn.dev/paused.
	Force, IgnorePause bool
	// Revoking is an object whose readers move now, whatever stage, window, halt or pause they are in.
	// One that is pinned, and reads no revoked key, keeps to a halt, and unless it holds a revoked value, to its stage.
	Revoking marks.Name
}

// DefaultPolicy is what both programs use unless told otherwise.
var DefaultPolicy = Policy{MaxInFlight: 5, Timeout: 10 * time.Minute, Soak: 30 * time.Second, LoopLimit: 5, LoopWindow: 2 * time.Minute}
