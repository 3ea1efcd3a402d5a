package printable

import (
	"encoding/json"
	"testing"
)

func TestJSONEscapesWhatCouldDriveATerminal(t *testing.T) {
	const name = "é<\u009b\u202e\x7f\U000e0041\n"
	got, err := JSON([]string{name})
	var back []string
	if want := "[\n  " + `"é<\u009b\u202e\u007f\udb40\udc41\n"` + "\n]\n"; err != nil || got != want || json.Unmarshal([]byte(got), &back) != nil || back[0] != name {
		t.Errorf("got %q, %v, which reads back as %q", got, err, back)
	}
}
