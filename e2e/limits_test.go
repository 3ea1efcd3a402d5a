package e2e

import (
	"fmt"
	"strings"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
)

// TestLimitsAreRefusedUnderCaps gives keyturn 512 MiB of memory and 10 seconds of
// processor time. Past either, the kernel ends it with no such message.
func TestLimitsAreRefusedUnderCaps(t *testing.T) {
	t.Parallel()
	harness.Program(t, "keyturn")
	bomb := func(level string) string {
		text := "a0: &a0 {key: value}\n"
		for i := range 40 {
			text += fmt.Sprintf("a%d: &a%[1]d "+level+"\n", i+1, fmt.Sprint("*a", i))
		}
		return text
	}
	var indented strings.Builder
	for i := range 3000 {
		indented.WriteString(strings.Repeat(" ", i) + "a:\n")
	}
	const size, depth, aliases = "past the limit of 256 MiB", "past the limit of 200 levels", "aliases expand past"
	for name, c := range map[string]struct{ script, stdin, want string }{
		"an endless pipe":   {"keyturn < <(yes '# more')", "", size},
		"a huge file":       {"dd if=/dev/null of=huge.yaml bs=1 seek=20000000000 2>/dev/null; keyturn huge.yaml", "", size},
		"either side":       {"keyturn diff - <(yes '# more')", "", size},
		"nested lists":      {"keyturn", "a: " + strings.Repeat("[", 20<<20), depth},
		"nested JSON":       {"keyturn", strings.Repeat(`{"a":`, 1<<20) + "1" + strings.Repeat("}", 1<<20), depth},
		"nested blocks":     {"keyturn", indented.String(), depth},
		"an alias bomb":     {"keyturn", bomb("[%[2]s, %[2]s, %[2]s, %[2]s]"), aliases},
		"a merge bomb":      {"keyturn", bomb("{<<: [%[2]s, %[2]s, %[2]s, %[2]s]}"), aliases},
		"a repeated scalar": {"keyturn", "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100000) + "]", aliases},
		"many small bombs":  {"keyturn", strings.Repeat("---\nkind: A\n"+strings.Join(strings.Split(bomb("[%[2]s, %[2]s, %[2]s, %[2]s]"), "\n")[:7], "\n")+"\n", 50000), aliases},
	} {
		t.Run(name, func(t *testing.T) {
			result := shell(t.TempDir(), "ulimit -d 524288 -t 10; "+c.script).WithStdin(c.stdin).Run(t)
			if result.ExitCode != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, c.want) {
				t.Errorf("exit status %d, %d bytes of output, and: %.300s", result.ExitCode, len(result.Stdout), result.Stderr)
			}
		})
	}
}
