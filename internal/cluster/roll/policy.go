package roll

import "time"

// Policy is the user's part in the decisions.
type Policy struct {
	// Debounce is how long content must stay the same before it is rolled.
	Debounce time.Duration
	// MaxInFlight is no cap if it is 0.
	MaxInFlight int
	// Timeout is how long a roll may count against the cap, and how long it may go
	// without progress before it has failed.
	Timeout time.Duration
	// LoopLimit and LoopWindow set the guard against loops, which a limit of 0 turns off.
	LoopLimit  int
	LoopWindow time.Duration
	// Force makes the rolls that only keyturn's own caution keeps waiting.
	Force bool
}

// DefaultPolicy is what both programs use unless told otherwise.
var DefaultPolicy = Policy{MaxInFlight: 5, Timeout: 10 * time.Minute, LoopLimit: 5, LoopWindow: 2 * time.Minute}
