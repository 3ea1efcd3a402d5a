// Package retire decides what stands between an old value and switching it off, beyond the
// pods that hold it: whether there is a new value, whether its readers have proved that, and
// whether any may go back. It makes no request and reads no clock, and no text of its holds a value.
package retire

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/decide/standing"
	"keyturn.dev/keyturn/internal/cluster/explain/leak"
	"keyturn.dev/keyturn/internal/cluster/observe/valuefile"
	"keyturn.dev/keyturn/internal/cluster/store/baseline"
	"keyturn.dev/keyturn/internal/cluster/store/history"
	"keyturn.dev/keyturn/internal/cluster/store/revoked"
)

// Claim is what the user says of a rotation.
type Claim struct {
	// Keys are those that were rotated. Nil is any.
	Keys []string
	// New is the value that must be there, and Old the one to be switched off. Either may be nil.
	New, Old *valuefile.Value
	// KeepCurrent takes whatever is there for the new value.
	KeepCurrent bool
}

// Obstacle is one reason not to switch the old value off.
type Obstacle struct {
	Object      cluster.Key
	Why, Advice string
	// Until is when it ends if nothing fails, or zero if that is not known.
	Until time.Time
}

// Subject is an object whose old value is to go, and what has been learnt of its values.
type Subject struct {
	Claim
	Original *cluster.Object
	// Revoked may be nil.
	Revoked *revoked.List
	// Followers are the workloads of its namespace.
	Followers []*standing.Workload

	// stored are the versions that the cluster has had a record of, and seen those that the object was seen with.
	stored, seen []leak.Version
	// first is the object as it was first seen.
	first *cluster.Object
	// wasImmutable means that it has been seen so, perhaps before it was deleted and created again.
	wasImmutable bool
}

// See takes in the object as it is now.
func (s *Subject) See(original *cluster.Object) {
	if s.Original == nil || len(s.Original.DifferingKeys(original)) > 0 {
		s.seen = append(s.seen, leak.Version{Data: original.Data, Source: original.String(), Created: original.Written})
	}
	s.first, s.Original, s.wasImmutable = cmp.Or(s.first, original), original, s.wasImmutable || original.Immutable
}

// Learn takes in what the cluster has a record of. A version is remembered after its copy is collected.
func (s *Subject) Learn(versions []leak.Version) {
	for _, v := range versions {
		if !slices.ContainsFunc(s.stored, func(known leak.Version) bool {
			return known.Source == v.Source && maps.EqualFunc(known.Data, v.Data, bytes.Equal)
		}) {
			s.stored = append(s.stored, v)
		}
	}
}

func (s *Subject) history() leak.History {
	return leak.History{Original: s.Original, Versions: slices.Concat(s.stored, s.seen)}
}

// keysWith returns, sorted, those of the object that have a value.
func (s *Subject) keysWith(value *valuefile.Value) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Original.Data)), func(key string) bool {
		return value == nil || !value.Is(s.Original.Data[key]) || s.Keys != nil && !slices.Contains(s.Keys, key)
	})
}

// Rotated returns the keys in question: those that the user names, else those that are known to have changed, else all.
func (s *Subject) Rotated() []string {
	if s.Keys != nil {
		return s.Keys
	}
	if keys := s.keysWith(s.New); len(keys) > 0 {
		return keys
	}
	if changed := s.changedKeys(); len(changed) > 0 {
		return changed
	}
	return slices.Sorted(maps.Keys(s.Original.Data))
}

func (s *Subject) changedKeys() []string {
	changed := slices.Concat(s.history().ChangedKeys(), s.Revoked.Replacements(s.Original.ID(), s.Original.Data))
	for key := range s.Original.Data {
		if len(s.changesOf(key)) > 0 {
			changed = append(changed, key)
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

// changesOf returns when a key changed, by the workload without a pin that knows of most changes.
// A baseline tells that there was another value, and never which.
func (s *Subject) changesOf(key string) (most []time.Time) {
	name := s.Original.ID()
	covers := func(keys []string) bool { return slices.Contains(keys, key) || slices.Contains(keys, baseline.AllKeys) }
	for _, w := range s.Followers {
		var times []time.Time
		for _, roll := range w.History {
			if change := roll.Change(name); change != nil && change.Version == "" && roll.Purpose == history.Rotation && covers(change.Keys) {
				times = append(times, roll.Started)
			}
		}
		switch o := w.Object(name); {
		case o.Pin != "":
		case o.Cause == standing.Changed && covers(o.Keys):
			times = append(times, o.Changed)
		case len(times) > 0: // The roll may have come long after the write.
			times[len(times)-1] = cluster.Earliest(times[len(times)-1], o.Changed)
		}
		if len(times) > 0 && (most == nil || times[len(times)-1].After(most[len(most)-1]) || len(times) > len(most) && times[len(times)-1].Equal(most[len(most)-1])) {
			most = times
		}
	}
	return most
}

// Since returns when the last of the Rotated keys got its value, as well as that is known.
func (s *Subject) Since() (since time.Time) {
	for _, key := range s.Rotated() {
		since = cluster.Latest(since, s.history().Since(key))
	}
	return since
}

// Unchanged returns nil if the object has a new value.
func (s *Subject) Unchanged(now time.Time) *Obstacle {
	unchanged := func(advice, format string, args ...any) *Obstacle {
		return &Obstacle{Object: s.Original.Key, Why: fmt.Sprintf(format, args...), Advice: advice}
	}
	const write = "write the new value, and check that it goes to this cluster and namespace"
	revokedKeys, keys := s.Revoked.KeysIn(s.Original.ID(), s.Original.Data), s.Rotated()
	switch old := s.keysWith(s.Old); {
	case len(old) > 0:
		return unchanged(write, "its %s still has the value in --old-value-file", cluster.Abridge(old))
	case len(revokedKeys) > 0:
		return unchanged(write, "its %s has a value that was revoked", cluster.Abridge(revokedKeys))
	case s.New != nil && len(s.keysWith(s.New)) == 0:
		return unchanged(write, "it does not have the value in --value-file")
	}
	for _, key := range s.Keys {
		if _, exists := s.Original.Data[key]; !exists && len(s.history().Earlier(key)) == 0 {
			return unchanged("check --key", "it has no key %s", key)
		}
	}
	if s.New != nil || s.KeepCurrent {
		return nil
	}
	// Each key that the user names must be new, and otherwise any will do.
	doubtful := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return s.doubt(key, now) == "" })
	const accept = write + "; if this is the new one, name it with --value-file, or add --keep-current"
	switch {
	case s.Old != nil && s.Keys == nil && len(keys) > 1 && len(s.changedKeys()) == 0:
		return unchanged("name the key with --key", "none of its keys is known to have changed")
	case len(keys) == 0:
		return unchanged(accept, "it is empty")
	case len(doubtful) == len(keys) || len(doubtful) > 0 && s.Keys != nil:
		return unchanged(accept, "its %s %s", doubtful[0], s.doubt(doubtful[0], now))
	}
	return nil
}

// doubt says why a key's value may be the old one, or returns "".
func (s *Subject) doubt(key string, now time.Time) string {
	h := s.history()
	if s.sawChange(key) {
		now = h.Since(key) // It is new whatever the times say, and a removal leaves none.
	}
	if s.Old != nil {
		return s.doubtOfOld(key, now)
	}
	if doubt := h.Doubt(key, s.Revoked, now); s.knowsPredecessor(key) && (len(h.Earlier(key)) > 0 || s.replacesRevoked(key)) {
		return doubt
	}
	changes := s.changesOf(key)
	recent := slices.DeleteFunc(slices.Clone(changes), func(at time.Time) bool { return now.Sub(at) > leak.NewFor })
	switch {
	case len(changes) == 0 && len(h.Earlier(key)) == 0:
		return "is not known to have had another value"
	case len(changes) > 0 && len(recent) == 0:
		return "has had its value since " + cluster.Stamp(changes[len(changes)-1])
	case len(recent) > 1 || s.sawChange(key) && !s.sawAllChanges(key):
		return "has changed more than once within a day, so it may be back on the old value"
	}
	return h.Doubt(key, s.Revoked, now)
}

// doubtOfOld is for a predecessor that the user has given. That the key differs from it proves little, since it may be the wrong file.
func (s *Subject) doubtOfOld(key string, now time.Time) string {
	current := bytes.TrimSpace(s.Original.Data[key])
	if since := s.history().Since(key); now.Sub(since) > leak.NewFor {
		return "has had its value since " + cluster.Stamp(since)
	}
	if len(current) > 0 && !isPartOfAWord(current, s.Old.Text) && leak.FinderOf(leak.Value{Label: key, Bytes: current}).Holds(s.Old.Text) {
		return "has a value that --old-value-file holds, encoded or inside other text"
	}
	return ""
}
