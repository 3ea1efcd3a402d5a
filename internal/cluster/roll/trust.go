package roll

import (
	"fmt"

	"keyturn.dev/keyturn/internal/cluster"
)

// Untrusting returns the assessment of a roll that is Due, and that would give
// pods CAs with which they refuse a server. refusal says which, and what to do.
func (a Assessment) Untrusting(refusal string) Assessment {
	return a.waiting(Wait{Reason: cluster.UntrustedLeaf, Message: fmt.Sprintf("%s. The roll waits for that, or for `%s`", refusal, a.forceCommand())})
}
