package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/render"
)

const syncWave = "argocd.argoproj.io/sync-wave"

// annotated gives the first object of a text annotations, written in flow style.
func annotated(document, annotations string) string {
	return strings.Replace(document, "metadata:\n", "metadata:\n  annotations: {"+annotations+"}\n", 1)
}

func inWave(document, wave string) string {
	if wave == "" {
		return document
	}
	return annotated(document, fmt.Sprintf("%s: %q", syncWave, wave))
}

func named(document, name string) string {
	return strings.Replace(document, "name: web\n", "name: "+name+"\n", 1)
}

func TestACopyIsInTheEarliestWaveOfItsOriginalAndReaders(t *testing.T) {
	for _, c := range []struct{ original, first, second, want string }{
		{"", "-1", "", "-1"},
		{"", "2", "-3", "-3"},
		{"-5", "-1", "", "-5"},
		{"5", "", "7", ""},
		{"5", "3", "10", "3"},
		{"", "1", "2", ""},
		{"0", "1", "2", "0"},
		{"2", "soon", "3", ""},
	} {
		output, _ := mustRun(t, inApps, inWave(secret("db", "stringData: {a: b}"), c.original)+
			inWave(mounting("db"), c.first)+inWave(named(mounting("db"), "worker"), c.second))
		if made := readObjects(t, []byte(output))[1]; !isCopy(made) || made.GetAnnotations()[syncWave] != c.want {
			t.Errorf("%+v: %s is in wave %q", c, title(made), made.GetAnnotations()[syncWave])
		}
		checkSecondPass(t, inApps, output)
	}
}

var chainInApps = render.Options{Config: render.Config{Namespace: "apps", Release: "demo", TLS: render.TLS{
	Enabled: new(true), Certificates: []render.Certificate{{DNSNames: []string{"db.example.com"}}},
}}}

func TestTheChainIsInTheEarliestWaveThatNeedsIt(t *testing.T) {
	const database = "---\napiVersion: example.com/v1\nkind: Database\nmetadata:\n  name: db\nspec: {certificate: demo.tls}\n"
	for name, c := range map[string]struct{ input, want string }{
		"no waves":               {mounting("demo.tls"), ""},
		"an early server":        {inWave(mounting("demo.tls"), "-1") + inWave(named(mounting("other"), "first"), "-9"), "-1"},
		"an earlier client":      {inWave(mounting("demo.tls"), "-1") + inWave(named(mounting("demo.ca-cert"), "client"), "-2"), "-2"},
		"a late server":          {inWave(mounting("demo.tls"), "4"), "4"},
		"an operator's resource": {inWave(mounting("demo.tls"), "4") + inWave(database, "2"), "2"},
		"a hook among the waves": {mounting("demo.tls") + annotated(database, `argocd.argoproj.io/hook: Sync, `+syncWave+`: "-3"`), "-3"},
		"a hook after the waves": {mounting("demo.tls") + annotated(database, `helm.sh/hook: post-install, helm.sh/hook-weight: "-3"`), ""},
	} {
		output, report := mustRun(t, chainInApps, c.input)
		if len(report.Added) != 4 || len(report.Warnings) > 0 {
			t.Errorf("%s: added %q, with the warnings %q", name, report.Added, report.Warnings)
		}
		for _, o := range readObjects(t, []byte(output)) {
			if got := o.GetAnnotations()[syncWave]; slices.Contains(report.Added, title(o)) && got != c.want {
				t.Errorf("%s: %s is in wave %q, want %q", name, title(o), got, c.want)
			}
		}
		checkSecondPass(t, chainInApps, output)
	}
}

func TestWhatNeedsTheChainTooEarlyIsWarnedOf(t *testing.T) {
	const issuer = "---\napiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata:\n  name: own\nspec: {ca: {secretName: ca}}\n"
	ownIssuer := configDocument("tls: {issuerRef: {name: own}}") + mounting("demo.tls")
	for input, want := range map[string]string{
		annotated(mounting("demo.tls"), `helm.sh/hook: "pre-upgrade, pre-install"`):  `pre-install hook needs the Secret "demo.tls"`,
		annotated(mounting("demo.tls"), `argocd.argoproj.io/hook: PreSync`):          `PreSync hook needs the Secret "demo.tls"`,
		annotated(mounting("demo.tls"), `helm.sh/hook: post-install`):                "",
		annotated(mounting("demo.tls, optional: true"), `helm.sh/hook: pre-install`): "",
		ownIssuer + inWave(issuer, "1"):                                              "this issuer is in sync wave 1, and its certificate is needed in wave 0",
		ownIssuer + inWave(issuer, "-1"):                                             "",
	} {
		_, report := mustRun(t, chainInApps, input)
		if got := strings.Join(report.Warnings, "\n"); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got the warnings %q, want %q, for:\n%s", got, want, input)
		}
	}
}
