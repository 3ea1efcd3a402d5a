package roll

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// Facts is what Decide goes by.
type Facts struct {
	Workload cluster.Holder
	// Baseline is nil at the first sighting, and Salt then starts a new one.
	Baseline *Baseline
	Salt     []byte
	// Objects holds the followed objects that exist.
	Objects map[marks.Name]*cluster.Object
	// LastRolling is when the workload was last seen in a rollout, if known.
	LastRolling time.Time
	Now         time.Time
}

// Sight is the state of one followed object.
type Sight struct {
	ID     marks.Name
	Exists bool
	// Changed is when what the workload reads of it last changed.
	Changed time.Time
	// Expires is when its certificate does, if it has one.
	Expires time.Time
	// Pending means that it is a cause of the roll, because of Keys. There are
	// no keys if it has just appeared.
	Pending bool
	Keys    []string

	fault string
}

// Decision is what a workload needs.
type Decision struct {
	Workload cluster.Holder
	Sights   []Sight
	Problems []cluster.Problem
	// Note is the baseline to store if no roll is made now, or nil if the
	// stored one will do.
	Note *Baseline
	// LiveHash is the mark that rolls the workload, or "" if no roll is due.
	// Rolled is the baseline to store after it.
	LiveHash string
	Rolled   Baseline

	facts Facts
}

// Due reports whether the workload needs a roll. Check says whether it may have it.
func (d Decision) Due() bool { return d.LiveHash != "" }

// Cause says why a roll is due.
func (d Decision) Cause() string {
	var causes []string
	for _, sight := range d.Sights {
		switch {
		case !sight.Pending:
		case len(sight.Keys) == 0:
			causes = append(causes, sight.ID.String()+" appeared")
		case sight.Keys[0] == folded:
			causes = append(causes, sight.ID.String()+" changed")
		default:
			causes = append(causes, fmt.Sprintf("%s changed (%s)", sight.ID, cluster.Abridge(sight.Keys)))
		}
	}
	if len(causes) == 0 {
		return "a change was undone during an interrupted roll"
	}
	return strings.Join(causes, "; ")
}

// Decide compares what a workload follows with its baseline.
func Decide(facts Facts, policy Policy) Decision {
	stored := Baseline{Version: formatVersion, Salt: facts.Salt}
	if facts.Baseline != nil {
		stored = *facts.Baseline
	}
	readings, problems := Followed(facts.Workload)
	d := Decision{Workload: facts.Workload, Problems: problems, Rolled: stored, facts: facts}
	noted := stored
	noted.Objects, d.Rolled.Objects = map[string]Entry{}, map[string]Entry{}
	for _, reading := range readings {
		name := reading.ID.String()
		var sight Sight
		sight, noted.Objects[name], d.Rolled.Objects[name] = compare(stored, reading, facts.Objects[reading.ID])
		d.Sights = append(d.Sights, sight)
		if sight.fault != "" && !sight.Pending {
			d.Problems = append(d.Problems, cluster.Problem{Object: facts.Workload.Identity, Reason: cluster.InvalidCertificate, Message: sight.fault})
		}
	}
	d.Rolled.Rolls++
	d.Rolled.RolledAt = facts.Now.UTC().Truncate(time.Second)
	d.Rolled.Streak = policy.streak(stored, d.lastChange(), facts.LastRolling)

	next, live := d.Rolled.liveHash(), facts.Workload.Workload.LiveHash
	switch {
	case live == next:
		// The patch went through, and the record of it did not.
		noted = d.Rolled
		for i := range d.Sights {
			d.Sights[i].Pending, d.Sights[i].Keys = false, nil
		}
	case strings.HasPrefix(live, next[:tagDigits]), slices.ContainsFunc(d.Sights, func(s Sight) bool { return s.Pending }):
		d.LiveHash = next
	}
	if facts.Baseline == nil || !bytes.Equal(noted.Encode(), stored.Encode()) {
		d.Note = &noted
	}
	return d
}

// compare returns the state of one object, and its entry without and with a roll.
func compare(stored Baseline, reading Reading, object *cluster.Object) (sight Sight, noted, rolled Entry) {
	before, known := stored.Objects[reading.ID.String()]
	now := entryOf(stored.Salt, reading, object)
	sight = Sight{ID: reading.ID, Exists: object != nil}
	noted, rolled = now, now
	switch {
	case !known:
	case object == nil:
		noted = before
		// New pods go without an optional object, so its return is news to them.
		if !reading.Optional {
			rolled = before
		}
	case before.Absent:
		// Pods that require it have been waiting for it, and start by themselves.
		sight.Pending = reading.Optional
	default:
		sight.Keys = changedKeys(before, now)
		if sight.Pending = len(sight.Keys) > 0; !sight.Pending {
			noted.Changed, rolled.Changed = before.Changed, before.Changed
		}
	}
	if sight.Pending {
		noted = before
	}
	if object != nil {
		sight.Changed, sight.Expires = rolled.Changed, expiry(reading, object)
		if fault := certificateFault(reading, object); fault != "" {
			sight.fault = fmt.Sprintf("%s: %s", reading.ID, fault)
		}
	}
	return sight, noted, rolled
}

func (d Decision) lastChange() (last time.Time) {
	for _, sight := range d.Sights {
		if sight.Pending {
			last = latest(last, sight.Changed)
		}
	}
	return last
}
