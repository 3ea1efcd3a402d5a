package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/e2e/harness"
)

// guideStep is a script from a page. One from a console block comes with what the page shows of its output.
type guideStep struct {
	script  string
	shown   string
	isShown bool
}

var (
	guideBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	// guideLook is a command that changes nothing, which a reader would repeat until the cluster has caught up.
	guideLook = regexp.MustCompile(`^kubectl (get|keyturn (status|history)) |--dry-run`)
)

// guideSteps returns the commands under a heading of a page, up to the next heading.
func guideSteps(t testing.TB, page, heading string) (steps []guideStep) {
	t.Helper()
	_, section, _ := strings.Cut(readFile(t.(*testing.T), harness.Root("docs", page)), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	for _, block := range guideBlock.FindAllStringSubmatch(section, -1) {
		if block[1] == "sh" {
			steps = append(steps, guideStep{script: block[2]})
			continue
		}
		for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			script, shown, _ := strings.Cut(exchange, "\n")
			steps = append(steps, guideStep{script: script, shown: shown, isShown: true})
		}
	}
	if steps == nil {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	return steps
}

// guideVariables are what differs from run to run in a command's output.
var guideVariables = []struct {
	pattern *regexp.Regexp
	name    string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`), "TIME"},
	{regexp.MustCompile(`\b(api|web|worker)-[b-z2-9]{5,10}(-[b-z2-9]{5})?\b`), "$1-ID"},
	{regexp.MustCompile(`\b[0-9a-f]{10}\b`), "SUFFIX"},
	{regexp.MustCompile(`\b(\d+[hms])+\b`), "DURATION"},
	{regexp.MustCompile(` +`), " "},
}

func guideLines(text string) (lines []string) {
	for _, variable := range guideVariables {
		text = variable.pattern.ReplaceAllString(text, variable.name)
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// guideCompare fails unless the lines shown are those printed. Their order is free, since
// rows are sorted by random names. A line "..." stands for any number of others.
func guideCompare(shown, printed string) error {
	rest, isAbridged := guideLines(printed), false
	for _, line := range guideLines(shown) {
		switch i := slices.Index(rest, line); {
		case line == "...":
			isAbridged = true
		case i < 0:
			return fmt.Errorf("the page shows %q, but the command prints:\n%s", line, printed)
		default:
			rest = slices.Delete(rest, i, i+1)
		}
	}
	if len(rest) > 0 && !isAbridged {
		return fmt.Errorf("the page lacks %q, of:\n%s", rest[0], printed)
	}
	return nil
}

func TestGuideOutputIsCompared(t *testing.T) {
	t.Parallel()
	const printed = "api-5d8f7c9b4-x2k9q   db-0123456789   5s ago\nweb   in sync\n"
	for shown, matches := range map[string]bool{
		"web in sync\napi-7b9c6d5f48-bcdfg db-cefc053500 2m3s ago": true,
		"...\nweb in sync":              true,
		"web in sync":                   false,
		"...\nweb pending":              false,
		"...\nweb in sync\nweb in sync": false,
	} {
		if err := guideCompare(shown, printed); (err == nil) != matches {
			t.Errorf("%q gives %v", shown, err)
		}
	}
}
