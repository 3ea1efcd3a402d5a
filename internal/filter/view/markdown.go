package view

import (
	"fmt"
	"strings"

	"keyturn.dev/keyturn/internal/filter/diff"
	"keyturn.dev/keyturn/internal/filter/stream"
)

// maxPartBytes keeps a comment of three parts under GitHub's limit of 65,536 characters.
const maxPartBytes = 20000

// DiffMarkdown says what will roll, for a comment on a pull request.
func DiffMarkdown(r *diff.Result) string {
	w := newWording(r, code)
	var hazards, rolls, unrolled []string
	for _, h := range r.Hazards {
		hazards = append(hazards, fmt.Sprintf("> - %s %s.\n", code(w.names.name(h.Namespace, h.Workload)), h.Message))
	}
	for _, roll := range r.Rolls {
		rolls = append(rolls, tableRow(w.names.name(roll.Namespace, roll.Workload), onlyWords[roll.Only], w.causes(roll)))
	}
	for _, u := range r.Unrolled {
		unrolled = append(unrolled, tableRow(w.names.name(u.Namespace, secretName(u.Kind, u.Secret)), u.Reason, w.consequences(u)))
	}
	return "### keyturn\n\n" + w.summary(r) + "\n" +
		part("> [!WARNING]\n", hazards) +
		part("| Will roll | For | Because |\n|---|---|---|\n", rolls) +
		part("| Changes without a roll | Reason | Details |\n|---|---|---|\n", unrolled)
}

func tableRow(name, verdict string, details []string) string {
	return fmt.Sprintf("| %s | %s | %s |\n", code(name), verdict, strings.Join(details, "<br>"))
}

// part returns a heading and as many lines as fit, or "" if there are none.
func part(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("\n" + heading)
	for i, line := range lines {
		if out.Len()+len(line) > maxPartBytes {
			fmt.Fprintf(&out, "\n%d more do not fit here; `-o json` lists them all.\n", len(lines)-i)
			break
		}
		out.WriteString(line)
	}
	return out.String()
}

// code sets a name as code, where it can neither be markup nor mention anyone.
func code(name string) string {
	name = stream.Printable(name)
	if name != "" && !strings.ContainsAny(name, "`|\\") {
		return "`" + name + "`"
	}
	return "<code>" + escape(name, "&#%d;") + "</code>"
}
