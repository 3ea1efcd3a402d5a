package roll

import (
	"fmt"

	"keyturn.dev/keyturn/internal/cluster"
)

// Untrusting returns the assessment of a roll that is Due, and that would give
// pods CAs with which they refuse a server. refusal says which, and what to do.
func (a Assessment) Untrusting(refusal string) Assessment {
	a.State = Waiting
	a.Wait = &Wait{Reason: cluster.UntrustedLeaf, Message: fmt.Sprintf("%s. The roll waits for that, or for `%s`", refusal, a.forceCommand())}
	pending := *a.Baseline.Pending
	pending.QueuedBehind = 0
	a.Baseline.Pending = &pending
	return a
}
