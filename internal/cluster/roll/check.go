package roll

import (
	"fmt"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Wait is why a roll that is due is not made now.
type Wait struct {
	Reason  cluster.Reason
	Message string
	// Until is when the wait ends by itself, or zero if something must change.
	Until time.Time
}

// NeedsAttention reports whether the wait comes of a fault.
func (w Wait) NeedsAttention() bool {
	return w.Reason == cluster.Looping || w.Reason == cluster.WouldNotStart || w.Reason == cluster.InvalidCertificate
}

// Surroundings are the facts that matter only once a roll is due.
type Surroundings struct {
	NamespacePaused bool
	// Missing are those of Prerequisites that do not exist.
	Missing []marks.Name
}

// Prerequisites returns what new pods require and Decide has not looked at.
func (d Decision) Prerequisites() []marks.Name {
	var names []marks.Name
	for _, reading := range Mounted(d.Workload) {
		if reading.Required && d.facts.Objects[reading.ID] == nil {
			names = append(names, reading.ID)
		}
	}
	return names
}

var checks = []func(Decision, Surroundings, Policy) *Wait{paused, invalidCertificate, wouldNotStart, looping}

// Check returns the first reason why a roll that is due must wait, or nil.
func (d Decision) Check(around Surroundings, policy Policy) *Wait {
	for _, check := range checks {
		if wait := check(d, around, policy); wait != nil {
			return wait
		}
	}
	return nil
}

func paused(d Decision, around Surroundings, _ Policy) *Wait {
	switch {
	case d.Workload.Workload.Paused:
		return &Wait{Reason: cluster.Paused, Message: "the workload has " + marks.Paused + "; remove it to roll"}
	case around.NamespacePaused:
		return &Wait{Reason: cluster.NamespacePaused, Message: "the namespace has " + marks.Paused + "; remove it to roll"}
	}
	return nil
}

// invalidCertificate holds the whole roll, whatever else has changed, since new
// pods would get the bad certificate too. One that the pods run on already
// holds nothing.
func invalidCertificate(d Decision, _ Surroundings, _ Policy) *Wait {
	if i := slices.IndexFunc(d.Sights, func(s Sight) bool { return s.Pending && s.fault != "" }); i >= 0 {
		return &Wait{Reason: cluster.InvalidCertificate, Message: d.Sights[i].fault + "; the roll waits until that is mended"}
	}
	return nil
}

// wouldNotStart keeps running pods from being swapped for ones that cannot start.
func wouldNotStart(d Decision, around Surroundings, _ Policy) *Wait {
	wait := func(lacking string) *Wait {
		return &Wait{Reason: cluster.WouldNotStart, Message: "new pods could not start without " + lacking + "; the roll waits until it is back"}
	}
	if len(around.Missing) > 0 {
		return wait(around.Missing[0].String())
	}
	for _, reading := range Mounted(d.Workload) {
		object := d.facts.Objects[reading.ID]
		if object == nil {
			continue
		}
		for _, key := range reading.RequiredKeys {
			if _, found := object.Data[key]; !found {
				return wait(fmt.Sprintf("the key %s of %s", key, reading.ID))
			}
		}
	}
	return nil
}
