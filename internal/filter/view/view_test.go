package view

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"keyturn.dev/keyturn/internal/filter/diff"
	"keyturn.dev/keyturn/internal/testkit"
	"keyturn.dev/keyturn/render"
)

const hostile = "a\"]-->b|`c` <img src=x> *d* @all\n\x1b[31m"

func TestMermaidKeepsNamesAsText(t *testing.T) {
	got := ExplainMermaid(&render.Report{
		Secrets:   []render.SecretReport{{Kind: "Secret", Name: hostile, Reason: "produced", Consumers: []string{"Deployment/end"}}},
		Producers: []render.ProducerReport{{Producer: "Certificate/c", Secret: "Secret/" + hostile, Issuer: "ClusterIssuer/i"}},
	})
	const want = `flowchart LR
  n1("Secret/a#34;#93;--#62;b#124;#96;c#96;#32;#60;img#32;src#61;x#62;#32;#42;d#42;#32;#64;all#10;#27;#91;31m<br>produced")
  n2["Deployment/end"]
  n3[/"Certificate/c"/]
  n4{{"ClusterIssuer/i"}}
  n1 -.-> n2
  n3 -->|writes| n1
  n4 -->|signs| n3
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestMarkdownKeepsNamesAsText(t *testing.T) {
	got := DiffMarkdown(&diff.Result{Rolls: []diff.Roll{{
		Named:  diff.Named{Workload: hostile},
		Causes: []diff.Cause{{Kind: "Secret", Secret: "@all", Keys: []string{"a|b"}, Reason: diff.Content}},
	}}})
	const want = "| <code>a&#92;&#34;&#93;--&#62;b&#124;&#96;c&#96;&#32;&#60;img&#32;src&#61;x&#62;&#32;&#42;d&#42;&#32;&#64;all&#92;n&#92;x1b&#91;31m</code>" +
		" | change | Secret `@all` changed <code>a&#124;b</code> |\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	var r diff.Result
	for i := range 5000 {
		named := diff.Named{Workload: fmt.Sprint("StatefulSet/app-", i)}
		r.Rolls = append(r.Rolls, diff.Roll{Named: named})
		r.Hazards = append(r.Hazards, diff.Hazard{Named: named})
		r.Unrolled = append(r.Unrolled, diff.Unrolled{Secret: named.Workload})
	}
	got := DiffMarkdown(&r)
	if len(got) > 65536 || !strings.Contains(got, "5000 workloads will roll") || strings.Count(got, "more do not fit") != 3 {
		t.Errorf("%d bytes:\n%s", len(got), got[:200])
	}
}

func TestTableKeepsNamesAsText(t *testing.T) {
	got := ExplainTable(&render.Report{Secrets: []render.SecretReport{{Kind: "Secret", Name: hostile, Copy: hostile, Consumers: []string{hostile}}}}, false)
	if strings.Contains(got, "\x1b") || strings.Count(got, `@all\n\x1b[31m`) != 3 {
		t.Errorf("got:\n%s", got)
	}
}

func TestCorpusTablesFitAndLoseNoName(t *testing.T) {
	testkit.EachStream(t, func(t *testing.T, _, input string) {
		_, report, err := render.Run(render.Options{Config: render.Config{Namespace: "apps", NoHashKey: new(true)}}, render.Input{Data: []byte(input)})
		if err != nil {
			t.Fatal(err)
		}
		table := ExplainTable(report, false)
		for line := range strings.SplitSeq(table, "\n") {
			if utf8.RuneCountInString(line) > 100 {
				t.Errorf("too wide: %s", line)
			}
		}
		for _, s := range report.Secrets {
			for _, name := range append(s.Consumers, s.Name, s.Copy, s.Reason) {
				if !strings.Contains(table, name) {
					t.Errorf("%s is missing or cut:\n%s", name, table)
				}
			}
		}
	})
}

func TestADiffSaysWhoRollsAfterwards(t *testing.T) {
	got := strings.Join(strings.Fields(DiffTable(&diff.Result{Unrolled: []diff.Unrolled{
		{Kind: "Secret", Secret: "db", Keys: []string{"password"}, Producer: "SealedSecret/db", Followers: []string{"Deployment/web"}},
		{Kind: "Secret", Secret: "api", Producer: "ExternalSecret/api", Followers: []string{"Deployment/web"}, Restarted: []string{"Deployment/api"}},
	}}, false)), " ")
	for _, want := range []string{
		"SealedSecret/db changed password", "may change, as ExternalSecret/api did",
		"No pod template changes.", "keyturn-controller will roll Deployment/web. Another controller will restart Deployment/api.",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}
