package copies

import (
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/shared/refs"
)

func TestCopyNameVectors(t *testing.T) {
	password := map[string]string{"password": "hunter2"}
	for _, c := range []struct {
		content   Content
		key, want string
	}{
		{Content{refs.Secret, "db", "Opaque", password}, "", "db-cefc053500"},
		{Content{refs.Secret, "db", "Opaque", map[string]string{"password": "hunter2", "user": "app"}}, "", "db-42d2aa509b"},
		{Content{refs.Secret, "db", "kubernetes.io/basic-auth", password}, "", "db-0cc98bd264"},
		{Content{refs.Secret, "db", "Opaque", password}, "pepper", "db-6445e74998"},
		{Content{refs.ConfigMap, "db", "", map[string]string{"mode": "ro"}}, "", "db-21956a49f2"},
	} {
		if got := c.content.CopyName([]byte(c.key)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestLongNamesAreCutButHashedWhole(t *testing.T) {
	stem := strings.Repeat("a", 239)
	first := Content{Kind: refs.Secret, Name: stem + "-.-first"}.CopyName(nil)
	second := Content{Kind: refs.Secret, Name: stem + "-.-second"}.CopyName(nil)
	if first == second {
		t.Error("two long names share a copy")
	}
	if !strings.HasPrefix(first, stem+"-") || len(first) != len(stem)+11 {
		t.Errorf("got %s", first)
	}
	if got := (Content{Name: strings.Repeat("a", 253)}).CopyName(nil); len(got) != 253 {
		t.Errorf("got %d characters, want 253", len(got))
	}
}
