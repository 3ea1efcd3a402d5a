package cli

import (
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/status"
)

func TestNothingPrintedCanDriveATerminal(t *testing.T) {
	problem := cluster.Problem{Message: "by a\u009b2J\u202e\tb"}
	report := status.Report{Problems: []cluster.Problem{problem}}
	for name, show := range map[string]func(Session) error{
		"JSON":      func(s Session) error { return s.printJSON(report) },
		"a table":   func(s Session) error { return s.printTable(problemRows(report)) },
		"a warning": func(s Session) error { s.warn(problem); return nil },
		"a line":    func(s Session) error { s.say(cluster.Key{}, "%s", problem.Message); return nil },
	} {
		var out strings.Builder
		if err := show(Session{Out: &out, Err: &out}); err != nil || !strings.Contains(out.String(), `by a\u009b2J\u202e\tb`) {
			t.Errorf("%s: got %q, %v", name, out.String(), err)
		}
	}
}
