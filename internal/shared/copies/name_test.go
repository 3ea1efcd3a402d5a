package copies

import (
	"slices"
	"testing"

	"keyturn.dev/keyturn/internal/shared/refs"
)

func TestSplitUndoesName(t *testing.T) {
	if stem, suffix, ok := Split(Name("a.b-c", "0123456789")); stem != "a.b-c" || suffix != "0123456789" || !ok {
		t.Errorf("got %q, %q, %v", stem, suffix, ok)
	}
	for _, name := range []string{"", "db", "-0123456789", "db-012345678", "db-0123456789a", "db.0123456789", "db-01234g6789", "db-ABCDEF0123"} {
		if _, _, ok := Split(name); ok {
			t.Errorf("%q was taken for a copy's name", name)
		}
	}
}

func TestCouldBeName(t *testing.T) {
	for text, want := range map[string]bool{
		"db-0123456789": true, "eu.db-0123456789-blue": true,
		"db-0123456789ab": false, "/x/db-0123456789": false, "hunter2": false, "": false,
	} {
		if got := CouldBeName(text); got != want {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestReadingJoinsUses(t *testing.T) {
	var r Reading
	r.Add(refs.Use{Kubelet: true})
	if r.Reads("a") || r.Required || r.Optional {
		t.Errorf("a pull secret counts as read: %+v", r)
	}
	r.Add(refs.Use{Keys: []string{"b"}, Optional: true})
	if !r.Optional || r.Required {
		t.Errorf("an optional use is required: %+v", r)
	}
	r.Add(refs.Use{Keys: []string{"c", "a"}})
	if !r.Reads("a") || !r.Reads("b") || r.Reads("d") || r.Optional || !slices.Equal(r.RequiredKeys, []string{"a", "c"}) {
		t.Errorf("got %+v", r)
	}
	if r.Add(refs.Use{Optional: true}); !r.Reads("d") {
		t.Error("a use of the whole object misses a key")
	}
}
