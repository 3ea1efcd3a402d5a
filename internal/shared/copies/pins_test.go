package copies

import (
	"strings"
	"testing"
)

func TestParsePins(t *testing.T) {
	const good = "secret/db=9f2c41d07a"
	for text, want := range map[string]string{
		"":                                "",
		good + ",configmap/db=0123456789": "configmap/db=0123456789," + good,
		"secret/db=x," + good + ",secret/db=0123456789":                      good,
		" " + good + ",Secret/a=0123456789,a=0123456789,secret/=0123456789":  "",
		"secret/a=0123456789=0123456789,secret/c=0123456789 ,secret/b=other": "",
		"secret/" + strings.Repeat("a", MaxStem+1) + "=0123456789":           "",
	} {
		if got := ParsePins(text).String(); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
