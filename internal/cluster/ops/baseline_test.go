package ops_test

import (
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/shared/copies"
)

func TestAPlantedBaselineChoosesNoCopy(t *testing.T) {
	n, syncer := site(t)
	n.Set("db-aaaaaaaaaa", "a", "theirs")
	planted := baseline.New(make([]byte, baseline.SaltSize)).WithRoll(baseline.Roll{
		Purpose: baseline.Rotation, Started: n.Now().Add(time.Hour), Guarded: true, Outcome: baseline.Failed, Blamed: true,
	})
	planted.Former = &baseline.Former{Marks: cluster.Marks{Pins: copies.ParsePins("secret/db=aaaaaaaaaa")}}
	n.Set(n.Key(webBaseline).Name, baseline.DataKey, string(planted.Encode()), "uid", "a guess")
	n.Patch(webBaseline, "type: keyturn.dev/baseline")

	// The second process reads what the first has written back.
	for range 2 {
		syncer.Run(time.Minute)
		syncer.Crash()
	}
	expect(t, "the values that pods started on", n.Started("web", "db/a"), "0")
}
