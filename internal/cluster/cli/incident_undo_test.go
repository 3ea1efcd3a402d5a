package cli_test

import (
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
)

func TestUndoGoesByTheLastChangeThoughAnEarlierOneWaits(t *testing.T) {
	in := newIncident(t)
	in.Set("db", "a", "0", "b", "0")
	in.Deploy("Deployment/api", "", fake.Mount("db", "a"))
	in.Deploy("Deployment/batch", "", fake.Mount("db", "b"))
	in.Deploy("StatefulSet/store", "", fake.Mount("db", "b"))
	in.pass(5 * time.Minute)
	in.Annotate("Deployment/batch", "paused", "true")
	in.Set("db", "a", "0", "b", "1")
	in.pass(3 * 24 * time.Hour)
	in.Set("db", "a", "wrong", "b", "1")
	in.pass(5 * time.Minute)
	in.must(nil, in.undo(""))
	in.pass(time.Hour)
	in.expectReady("api", "db/a", "0")
	in.expectReady("store", "db/b", "1")
}

func TestUndoPassesOverAWorkloadThatWasDeployedSince(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.Set("db", "a", "wrong")
	in.pass(5 * time.Minute)
	in.add("Deployment/new", 1, "", "db")
	in.must(nil, in.undo(""))
	in.pass(time.Minute)
	in.expectReady("api", "db/a", "0 0")
}

func TestUndoSkipsAValueThatWasReplacedWhileItSoaked(t *testing.T) {
	in := newIncident(t)
	in.add("Deployment/api", 2, "", "db")
	in.Set("db", "a", "typo")
	in.pass(10 * time.Second)
	in.Set("db", "a", "1")
	in.pass(time.Hour)
	in.must(nil, in.undo(""))
	in.expectPinned("Deployment/api", "0")
}
