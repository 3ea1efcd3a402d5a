package diff

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/shared/marks"
)

func compareWorkloads(was, now *workload, known differences) (roll Roll, rolls bool) {
	roll = Roll{Named: now.named, Causes: []Cause{}, Fields: changed(was.fields, now.fields)}
	names := slices.SortedFunc(maps.Keys(now.uses), func(a, b marks.Name) int { return strings.Compare(a.String(), b.String()) })
	names = slices.DeleteFunc(names, func(name marks.Name) bool { return was.uses[name] == nil })
	restamped := changed(was.hashes, now.hashes)
	explained := false
	for _, name := range names {
		explained = explained || !maps.Equal(was.uses[name].parts, now.uses[name].parts)
	}
	// A Secret that only one side reads shows in the fields, and accounts for the hash.
	explained = explained || was.hashedCount() != now.hashedCount()
	for _, name := range names {
		before, after := was.uses[name], now.uses[name]
		c := known.between(before.secret, after.secret)
		keys, reason := c.shown, whyRenamed(before, after, c)
		if len(restamped) > 0 {
			reason = cmp.Or(whyWholeDiffers(before, after, c), reason)
		}
		if len(restamped) > 0 && (reason == "" || reason == Adoption) {
			reason = cmp.Or(whyRestamped(before, after, keys), reason)
			if reason == "" && len(after.parts) > 0 && (!explained || len(was.hashes) == 0) {
				reason = byPresence(len(was.hashes), len(now.hashes))
			}
		}
		if reason != "" {
			roll.Causes = append(roll.Causes, Cause{Kind: string(name.Kind), Secret: name.Name, Keys: keys, Reason: reason})
		}
	}
	if len(roll.Causes)+len(roll.Fields) == 0 {
		roll.Fields = restamped
	}
	for _, only := range []Reason{Adoption, UnreadKeys} {
		if len(roll.Fields) == 0 && !slices.ContainsFunc(roll.Causes, func(c Cause) bool { return c.Reason != only }) {
			roll.Only = only
		}
	}
	return roll, len(roll.Causes)+len(roll.Fields) > 0
}

func (w *workload) hashedCount() int {
	count := 0
	for _, u := range w.uses {
		count += min(len(u.parts), 1)
	}
	return count
}

// whyRenamed says why the references to a Secret hold another name, or returns "".
func whyRenamed(before, after *use, c difference) Reason {
	// Adding a reference shows in the fields, so only the names count then.
	sameReads := len(before.reads) == len(after.reads)
	if slices.Equal(slices.Compact(slices.Clone(before.copies)), slices.Compact(slices.Clone(after.copies))) &&
		(!sameReads || len(before.copies) == len(after.copies)) {
		return ""
	}
	bothPinned := before.copies != nil && after.copies != nil
	isCredential := slices.ContainsFunc(after.reads, func(r *inventory.Read) bool { return r.Kubelet })
	switch {
	case c.reaches(after.reading) || (isCredential && len(c.keys) > 0):
		return Content
	case bothPinned && len(c.keys) > 0:
		return UnreadKeys
	case bothPinned && before.secret.Content().Type != after.secret.Content().Type:
		return Type
	case bothPinned && before.copies[0] != after.copies[0]:
		return Rehashed
	}
	return byPresence(len(before.copies), len(after.copies))
}

// whyWholeDiffers is whyRenamed for a Secret that has a hash in place of a copy.
func whyWholeDiffers(before, after *use, c difference) Reason {
	was, now := before.parts[plan.Whole], after.parts[plan.Whole]
	wasTied, isTied := was != "" || before.copies != nil, now != "" || after.copies != nil
	switch {
	case was == now || !wasTied || !isTied:
		return ""
	case c.reaches(after.reading):
		return Content
	case len(c.keys) > 0:
		return UnreadKeys
	case before.secret.Content().Type != after.secret.Content().Type:
		return Type
	case was == "" || now == "":
		return Stamping
	}
	return Content // of a namesake that the reference may mean
}

// whyRestamped says how a Secret's contribution to the hashes changed, or returns "".
func whyRestamped(before, after *use, keys []string) Reason {
	differing := changed(before.parts, after.parts)
	switch {
	case len(differing) == 0:
		return ""
	case slices.Contains(differing, plan.Issuance) && after.parts[plan.Issuance] != "":
		return Certificate
	case len(keys) > 0, before.parts[plan.Issuance] != "" && len(after.parts) > 0:
		return Content
	}
	return byPresence(len(before.parts), len(after.parts))
}

// byPresence names a change from so many copies or hashes to so many.
func byPresence(before, after int) Reason {
	switch {
	case after > before:
		return Adoption
	case after < before:
		return Removal
	}
	return Rehashed
}
