package cli_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/drill"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/explain/holders"
	"keyturn.dev/keyturn/internal/cluster/observe/valuefile"
	"keyturn.dev/keyturn/internal/cluster/run/cli"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// runHolders covers all namespaces, and returns stdout alone.
func runHolders(d drill.Drill, audit cli.Audit, format cli.Format, wantPassed bool) (out string) {
	d.T.Helper()
	var stdout strings.Builder
	var passed bool
	d.Requests = nil
	stderr := d.Must(func(s *cli.Session) { s.Namespace, s.Out = "", &stdout }, func(s cli.Session) (err error) {
		passed, err = s.Holders(d.T.Context(), audit, format)
		return err
	})
	if passed != wantPassed || d.Writes() != nil {
		d.T.Errorf("passed is %t, and it wrote %v:\n%s%s", passed, d.Writes(), &stdout, stderr)
	}
	return stdout.String()
}

// expectHolderRows compares the table's rows, less the suffixes of pods and copies.
func expectHolderRows(d drill.Drill, audit cli.Audit, wantPassed bool, want ...string) {
	d.T.Helper()
	_, got, _ := strings.Cut(runHolders(d, audit, cli.Table, wantPassed), "\n")
	got = regexp.MustCompile(` {2,}`).ReplaceAllString(strings.TrimSpace(got), "|")
	got = regexp.MustCompile(`\|[0-9a-f]{10}\|`).ReplaceAllString(got, "|COPY|")
	got = regexp.MustCompile(`(?m)^([^|]*\|[^|]*\|)\w[^|]*`).ReplaceAllStringFunc(got, func(start string) string {
		return start[:strings.LastIndex(start, "|")+1] + fmt.Sprint(strings.Count(start, ",")+1)
	})
	if got != strings.Join(want, "\n") {
		d.T.Errorf("got:\n%s\nwant:\n%s", got, strings.Join(want, "\n"))
	}
}

func auditOlderThan(days time.Duration) cli.Audit { return cli.Audit{OlderThan: new(days * drill.Day)} }

func auditOfValue(t *testing.T, saved string) cli.Audit {
	value, err := valuefile.Read("-", strings.NewReader(saved))
	clustertest.Must(t, err)
	return cli.Audit{Value: &value}
}

func TestHoldersListsEveryKindOfReaderOldestFirstWithNoController(t *testing.T) {
	d := drill.Empty(t)
	d.Run(100 * drill.Day)
	ca := clustertest.NewCA(t, "ca")
	leaf := ca.IssueAt(t, "web", d.Now().Add(-20*drill.Day), 60*drill.Day+time.Hour)
	d.Set("tls", leaf.Data(ca)...)
	d.Set("token", "t", "0")
	d.Apply("{kind: ConfigMap, metadata: {name: settings}, data: {level: debug}}")
	pod := "{spec: {containers: [{name: app, envFrom: [{secretRef: {name: db}}]}]}}"
	d.Apply("{kind: CronJob, metadata: {name: nightly}, spec: {jobTemplate: {spec: {template: " + pod + "}}}}")
	d.Apply("{kind: Job, metadata: {name: later}, spec: {suspend: true, template: " + pod + "}}")
	d.Apply("{kind: Pod, metadata: {name: bare}, spec: {imagePullSecrets: [{name: token}], containers: [{name: app}]}}")
	d.Deploy("Deployment/web", "keyturn.dev/ignore: tls", fake.Mount("tls", "tls.crt")+", {configMap: {name: settings}}")
	d.Scale("Deployment/web", 2)
	d.Run(10 * drill.Day)

	old := []string{"apps|CronJob/nightly|-|secret/db|a|-|yes|at least 110d|-", "apps|Job/later|-|secret/db|a|-|yes|at least 110d|-"}
	certificate, token := "apps|Deployment/web|2|secret/tls|tls.crt|-|yes|30d|in 30d", "apps|Pod/bare|1|secret/token|t|-|yes|at least 10d|-"
	expectHolderRows(d, cli.Audit{}, true, append(old, certificate, token)...)
	expectHolderRows(d, auditOlderThan(90), false, old...)
	expectHolderRows(d, auditOlderThan(111), true)
	expectHolderRows(d, cli.Audit{Filter: holders.Filter{Object: drill.Token}}, true, token)
	expectHolderRows(d, cli.Audit{Filter: holders.Filter{Keys: []string{"tls.crt"}}}, true, certificate)
	expectHolderRows(d, cli.Audit{Filter: holders.Filter{Object: marks.Name{Kind: refs.ConfigMap, Name: "settings"}}}, true,
		"apps|Deployment/web|2|configmap/settings|level|-|yes|at least 10d|-")
}

func TestHoldersGivesTheAgeOfTheValueAndNotOfTheCopy(t *testing.T) {
	d := drill.New(t)
	d.Set("db", "password", "0", "user", "app")
	d.Run(200 * drill.Day)
	d.Add("Deployment/api", 1, "", "db")
	d.Add("Deployment/slow", 1, "", "db")
	db := cli.Audit{Filter: holders.Filter{Object: drill.DB, Keys: []string{"password"}}}
	expectHolderRows(d, db, true,
		"apps|Deployment/api|1|secret/db|password|COPY|yes|at least 200d|-", "apps|Deployment/slow|1|secret/db|password|COPY|yes|at least 200d|-")

	d.Run(20 * drill.Day)
	d.Annotate("Deployment/slow", "paused", "true")
	d.Set("db", "password", "1", "user", "app")
	d.Pass(time.Hour)
	d.Run(10 * drill.Day)
	// The write has moved the time of both keys, and only the first copy tells that the user name is older.
	db.Keys = nil
	expectHolderRows(d, db, true,
		"apps|Deployment/slow|1|secret/db|password|COPY|no|at least 230d|-",
		"apps|Deployment/api|1|secret/db|user|COPY|yes|at least 230d|-", "apps|Deployment/slow|1|secret/db|user|COPY|yes|at least 230d|-",
		"apps|Deployment/api|1|secret/db|password|COPY|yes|10d|-")
}

func TestHoldersDoesNotPassAPodThatMissedARotation(t *testing.T) {
	d := drill.Empty(t)
	d.Deploy("Deployment/variable", "", fake.Env("db", "a"))
	d.Deploy("Deployment/file", "", fake.Mount("db"))
	d.Run(100 * drill.Day)
	d.Set("db", "a", "1")
	d.Run(10 * drill.Day)
	expectHolderRows(d, auditOlderThan(90), false,
		"apps|Deployment/variable|1|secret/db|a|-|unknown|at least 110d|-|it was written after the pods were created",
		"apps|Deployment/file|1|secret/db|a|-|unknown|at least 10d|-|it was written after the pods were created")
	d.Redeploy("Deployment/variable")
	d.Redeploy("Deployment/file")
	d.Run(time.Hour)
	expectHolderRows(d, auditOlderThan(90), true)
}

func TestHoldersFindsAValueAndNeverPrintsIt(t *testing.T) {
	const value = "postgres"
	d := drill.Empty(t)
	other := d.Cluster.Namespace("other")
	other.Set("dsn", "url", "pg://app:"+value+"@db", value, value)
	other.Deploy("Deployment/"+value, "", fake.Mount("dsn"))
	d.Deploy("Deployment/unrelated", "", fake.Mount("db"))
	d.Run(drill.Day)
	d.Apply("{kind: Pod, metadata: {name: bare}, spec: {containers: [{name: app, env: [{name: PW, value: " + value + "}]}]}}")
	d.Run(10 * drill.Day)
	audit := auditOfValue(t, "\ufeff"+value+"\r\n")
	for _, format := range []cli.Format{cli.Table, cli.JSON, cli.CSV} {
		if out := runHolders(d, audit, format, true); strings.Contains(out, value) || !strings.Contains(out, "env PW") {
			t.Errorf("got:\n%s", out)
		}
	}
	var report struct{ Holders []holders.Row }
	clustertest.Must(t, json.Unmarshal([]byte(runHolders(d, audit, cli.JSON, true)), &report))
	got := ""
	for _, r := range report.Holders {
		got += fmt.Sprintln(r.Namespace, r.Workload, r.Object, r.Key, r.Holds, d.Now().Sub(r.Since).Round(drill.Day))
	}
	if want := "other Deployment/(the value) secret/dsn (a name that holds the value) yes 264h0m0s\n" +
		"other Deployment/(the value) secret/dsn url yes 264h0m0s\napps Pod/bare  env PW yes 240h0m0s\n"; got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func TestHoldersTakesWhatItCannotListForUnknown(t *testing.T) {
	d := drill.Empty(t)
	d.Deploy("Deployment/api", "", fake.Env("db", "a"))
	refused := "Secret"
	d.Intercept = func(r fake.Request) (fault fake.Fault) {
		if r.Key.Kind == refused || refused == "" {
			fault.Err = errors.New("no right to list that")
		}
		return fault
	}
	expectHolderRows(d, auditOlderThan(90), false, "apps|Deployment/api|1|secret/db|a|-|unknown|unknown|-|it cannot be listed")
	expectHolderRows(d, auditOfValue(t, "hunter2"), false, "apps|Deployment/api|1|secret/db|a|-|unknown|unknown|-|unknown|it cannot be listed")
	refused = "Pod"
	for _, format := range []cli.Format{cli.JSON, cli.CSV} {
		if out := runHolders(d, auditOlderThan(90), format, false); !strings.Contains(out, "no right to list that") {
			t.Errorf("got:\n%s", out)
		}
	}
	refused = ""
	d.Fails(holdersOf(d, holders.Filter{}), "no right to list that")
}

func holdersOf(d drill.Drill, filter holders.Filter) drill.Command {
	return func(s cli.Session) error {
		_, err := s.Holders(d.T.Context(), cli.Audit{Filter: filter}, cli.Table)
		return err
	}
}

func TestHoldersRefusesANameThatIsNowhere(t *testing.T) {
	d := drill.Empty(t)
	d.Fails(holdersOf(d, holders.Filter{Object: drill.Token}), "namespace apps has no secret/token")
	d.Fails(holdersOf(d, holders.Filter{Object: drill.DB, Keys: []string{"a", "b"}}), "has the key b;")
	if out := d.Must(nil, holdersOf(d, holders.Filter{Object: drill.DB})); out != "No holder of secret/db in namespace apps.\n" {
		t.Errorf("got %q", out)
	}
}

func TestNoCellOfTheHoldersCSVIsAFormula(t *testing.T) {
	d := drill.Empty(t)
	d.Set("db", "-A1", "hunter22")
	d.Deploy("Deployment/api", "", fake.Mount("db"))
	d.Apply(`{kind: Pod, metadata: {name: bare}, spec: {containers: [{name: app, env: [{name: 'a,"b;@SUM(1)', value: hunter22}]}]}}`)
	records, err := csv.NewReader(strings.NewReader(runHolders(d, auditOfValue(t, "hunter22"), cli.CSV, true))).ReadAll()
	clustertest.Must(t, err)
	keys := map[string]string{}
	for _, record := range records {
		keys[record[1]] = record[4]
	}
	if got := fmt.Sprint(keys); got != `map[Deployment/api:'-A1 Pod/bare:env a,"b;'@SUM(1) workload:key]` {
		t.Errorf("got %s", got)
	}
}

func TestHoldersShowsItsProgressOnATerminalAndErasesIt(t *testing.T) {
	d := drill.Empty(t)
	for i := range 200 {
		d.Set(fmt.Sprint("secret-", i), "a", "0")
	}
	var terminal strings.Builder
	runHolders(d, cli.Audit{Terminal: &terminal}, cli.JSON, true)
	if got := strings.Join(strings.Fields(terminal.String()), " "); got != "Reading Secrets: 1 Reading Secrets: 100 Reading Secrets: 200" || !strings.HasSuffix(terminal.String(), "  \r") {
		t.Errorf("got %q", &terminal)
	}
}

func TestStatusShowsTheExpiryOfACertificateThatAWorkloadIgnores(t *testing.T) {
	d := drill.New(t)
	ca := clustertest.NewCA(t, "ca")
	d.Set("tls", ca.IssueAt(t, "web", d.Now(), 21*drill.Day).Data(ca)...)
	d.Add("Deployment/web", 1, "keyturn.dev/ignore: tls", "tls")
	row := regexp.MustCompile(`Deployment/web +secret/tls +ignored +- +in 20d`)
	if out, _ := d.Status(nil); !row.MatchString(out) {
		t.Errorf("got:\n%s", out)
	}
	for name, want := range map[string]bool{"tls": true, "db": false} {
		if out := d.Must(nil, func(s cli.Session) error {
			_, err := s.Status(t.Context(), cli.Table, marks.Name{Kind: refs.Secret, Name: name})
			return err
		}); row.MatchString(out) != want {
			t.Errorf("status of %s gives:\n%s", name, out)
		}
	}
	d.Annotate("Namespace/apps", "ignore", "secret/*")
	if out, _ := d.Status(nil); row.MatchString(out) {
		t.Errorf("in a namespace that has opted out, got:\n%s", out)
	}
}

func TestHoldersNamesWhatMayBeOlderThanItSeems(t *testing.T) {
	d := drill.New(t)
	d.Add("Deployment/api", 1, "", "db")
	out := d.Must(nil, func(s cli.Session) error {
		_, err := s.Holders(t.Context(), auditOlderThan(90), cli.Table)
		return err
	})
	d.ExpectLines(out, 1, "holders of apps/secret/db,", "kubectl keyturn history")
}
