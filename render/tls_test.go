package render_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/render"
)

func tlsHash(t *testing.T, input string) string {
	t.Helper()
	_, report := mustRun(t, render.Options{}, input)
	return report.Workloads[0].TLSHash
}

func certificate(name, spec string) string {
	return "---\napiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

func TestWhatMovesTheTLSHash(t *testing.T) {
	base := secret("own", "stringData: {tls.crt: leaf, tls.key: key, ca.crt: authority}") +
		certificate("web", "secretName: issued, dnsNames: [a, b], issuerRef: {name: vault}, renewBefore: 1h, privateKey: {size: 256}") +
		deployment("volumes: [{secret: {secretName: own}}, {secret: {secretName: issued}}]") +
		configDocument("tls: {settings: {authClients: no, ciphers: modern}}")
	before := tlsHash(t, base)
	if !regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString(before) {
		t.Fatalf("the hash is %q", before)
	}
	for _, c := range []struct {
		from, to string
		moves    bool
	}{
		{"tls.crt: leaf", "tls.crt: renewed", true},
		{"ca.crt: authority", "ca.crt: another", true},
		{"authClients: no", "authClients: yes", true},
		{"dnsNames: [a, b]", "dnsNames: [a, b, c]", true},
		{"dnsNames: [a, b]", "dnsNames: [a], uris: [b]", true},
		{"renewBefore: 1h", "commonName: web", true},
		{"renewBefore: 1h", "subject: {organizations: [x]}", true},
		{"renewBefore: 1h", "usages: [client auth]", true},
		{"renewBefore: 1h", "duration: 24h", true},
		{"size: 256", "size: 384", true},
		{"name: vault", "name: vault, kind: ClusterIssuer", true},

		{"tls.key: key", "tls.key: another", false},
		{"renewBefore: 1h", "renewBefore: 2h", false},
		{"renewBefore: 1h", "revisionHistoryLimit: 1, secretTemplate: {labels: {a: b}}", false},
		{"renewBefore: 1h", "duration: 2160h0m0s, isCA: false, subject: {}, uris: []", false},
		{"size: 256", "size: 256, rotationPolicy: Never", false},
		{"name: vault", "kind: Issuer, group: cert-manager.io, name: vault", false},
		{"dnsNames: [a, b]", "dnsNames: [b, a]", false},
		{"tls.crt: leaf, tls.key: key", "tls.key: key, tls.crt: leaf", false},
		{"authClients: no, ciphers: modern", `ciphers: modern, authClients: "no"`, false},
		{"own}}, {secret: {secretName: issued", "issued}}, {secret: {secretName: own", false},
	} {
		if !strings.Contains(base, c.from) {
			t.Fatalf("the input lacks %q", c.from)
		}
		if moved := tlsHash(t, strings.Replace(base, c.from, c.to, 1)) != before; moved != c.moves {
			t.Errorf("from %q to %q: moved is %t", c.from, c.to, moved)
		}
	}
}

func TestWhatContributesNoTLSHash(t *testing.T) {
	for name, rest := range map[string]string{
		"empty":      "stringData: {tls.crt: '', other: x}",
		"a hook":     "  annotations: {helm.sh/hook: pre-install}\nstringData: {tls.crt: leaf}",
		"opted out":  "  annotations: {keyturn.dev/pin: 'false'}\nstringData: {tls.crt: leaf}",
		"encrypted":  "stringData: {tls.crt: leaf}\nsops: {version: 3.9.0}",
		"unresolved": "stringData: {tls.crt: '${LEAF}'}",
	} {
		if hash := tlsHash(t, secret("own", rest)+mounting("own")+configDocument("tls: {settings: {a: b}}")); hash != "" {
			t.Errorf("%s: got %s", name, hash)
		}
	}
}

const webService = "---\napiVersion: v1\nkind: Service\nmetadata: {name: web, namespace: apps, labels: {app.kubernetes.io/instance: demo}}\n"

func withTLS(fields string) string {
	return configDocument("namespace: apps\ntls:\n  enabled: true\n  " + fields)
}

func withLeaf(fields string) string { return withTLS("certificates: [{" + fields + "}]") }

func TestNoChainUnlessAskedFor(t *testing.T) {
	for _, config := range []string{"", "tls: {enabled: false}", "tls: {certificates: [{name: web}]}", "tls: {enabled: false, issuerRef: {name: vault}, shareWith: [a]}"} {
		if output, report := mustRun(t, render.Options{}, webService+mounting("demo.tls")+configDocument(config)); strings.Contains(output, "cert-manager") || len(report.Added) > 0 {
			t.Errorf("%q gave:\n%s", config, output)
		}
	}
}

func TestSettingsForAChainNeedTLSDecided(t *testing.T) {
	checkRefusal(t, render.Options{}, webService+configDocument("tls: {issuerRef: {name: vault}}"), "an issuer is named but TLS is off")
	checkRefusal(t, render.Options{}, webService+configDocument("tls: {shareWith: [billing]}"), "tls.shareWith is set but TLS is off")
}

func TestWhatTheUserBroughtWins(t *testing.T) {
	for _, theirs := range []string{
		certificate("mine", "secretName:   demo.tls,  dnsNames: ['x']"),
		certificate("demo.tls", "secretName: demo.tls"),
		secret("demo.tls", "stringData:   {tls.crt: 'leaf'}  # ours"),
		secret("demo.tls", "  annotations: {helm.sh/hook: pre-install}"),
		"---\napiVersion: external-secrets.io/v1\nkind: ExternalSecret\nmetadata: {name: demo.tls}\n",
	} {
		if output, _ := mustRun(t, render.Options{}, webService+theirs+withTLS("")); output != webService+theirs {
			t.Errorf("got:\n%s", output)
		}
		output, report := mustRun(t, render.Options{}, webService+theirs+withTLS("certificates: [{name: tls}, {name: admin}]"))
		want := []string{"Issuer/demo.selfsigned", "Certificate/demo.ca", "Issuer/demo.ca", "Certificate/demo.admin"}
		if !strings.HasPrefix(output, webService+theirs) || !slices.Equal(report.Added, want) {
			t.Errorf("added %q to:\n%s", report.Added, theirs)
		}
	}
}

func TestALaterRunCanAddALeaf(t *testing.T) {
	first, _ := mustRun(t, render.Options{}, webService+withTLS(""))
	_, report := mustRun(t, render.Options{}, first+withTLS("certificates: [{name: tls}, {name: admin}]"))
	if !slices.Equal(report.Added, []string{"Certificate/demo.admin"}) {
		t.Errorf("added %q", report.Added)
	}
}

func TestALaterRunWarnsOfAnOutdatedLeaf(t *testing.T) {
	first, _ := mustRun(t, render.Options{}, webService+withTLS(""))
	for more, want := range map[string]int{
		withTLS(""):                         0,
		withTLS("issuerRef: {name: vault}"): 1,
		strings.Replace(webService, "web", "admin", 1) + withTLS(""): 1,
	} {
		if _, report := mustRun(t, render.Options{}, first+more); strings.Count(asJSON(t, report.Warnings), "this leaf is kept") != want {
			t.Errorf("%s gave %q", more, report.Warnings)
		}
	}
}

func TestChainRefusals(t *testing.T) {
	const (
		leaf     = "tls.certificates[0]"
		inConfig = "document 2, Config, line 11: " + leaf
		enabled  = "tls: {enabled: true}"
	)
	otherService := func(from, to string) string { return strings.Replace(webService, from, to, 1) }
	acme := "---\napiVersion: cert-manager.io/v1\nkind: ClusterIssuer\nmetadata: {name: public}\nspec: {acme: {server: x}}\n"
	for name, c := range map[string]struct{ input, want string }{
		"no release":          {otherService("app.kubernetes.io/instance", "app") + withTLS(""), "the chain is named after the release, and no object has the label app.kubernetes.io/instance; pass --release"},
		"two releases":        {webService + otherService("demo", "other") + withTLS(""), `the chain is named after the release, and the label app.kubernetes.io/instance has the values ["demo" "other"]; pass --release`},
		"an unfit release":    {otherService("demo", "My_App") + withTLS(""), `the chain is named after the release, and the label app.kubernetes.io/instance is "My_App"`},
		"a long release":      {otherService("demo", strings.Repeat("a", 62)) + withTLS(""), `release: "aaaa`},
		"no namespace":        {otherService("namespace: apps, ", "") + configDocument(enabled), "a leaf's names hold its namespace, and no Service states one; pass --namespace"},
		"a namespace on some": {otherService("namespace: apps, ", "") + otherService("apps", "kube-system") + configDocument(enabled), "a leaf's names hold its namespace, and only some Services state one"},
		"two namespaces":      {webService + otherService("apps", "other") + configDocument(enabled), `a leaf's names hold its namespace, and the Services state ["apps" "other"]; pass --namespace`},
		"only localhost":      {webService + withLeaf("services: [], dnsNames: [localhost]"), leaf + `: the leaf "demo.tls" would have no name but localhost`},
		"only ExternalName":   {webService + "spec: {type: ExternalName}\n" + withTLS(""), leaf + `: the leaf "demo.tls" would have no name but localhost`},
		"an absent Service":   {webService + withLeaf("services: [wbe]"), leaf + `.services[0]: the stream has no Service "wbe"`},
		"a long common name": {webService + withLeaf("commonName: "+strings.Repeat("é", 33)),
			inConfig + ".commonName: has 66 bytes, and the limit is 64; shorten it"},
		"the CA's common name": {webService + withLeaf("commonName: demo.ca"), leaf + `.commonName: "demo.ca" is the CA's`},
		"outlasting the CA":    {webService + withLeaf("duration: 3650d"), leaf + ".duration: the CA lasts 87600h and must outlast each leaf; use less than 86880h"},
		"the CA's Secret":      {webService + withLeaf("secretName: demo.ca-tls"), leaf + `.secretName: "demo.ca-tls" is already the Secret of the CA`},
		"one Secret for two":   {webService + withTLS("certificates: [{}, {name: b, secretName: demo.tls}]"), `tls.certificates[1].secretName: "demo.tls" is already the Secret of ` + leaf},
		"ACME for a Service":   {webService + acme + withTLS("issuerRef: {name: public, kind: ClusterIssuer}"), leaf + ": ClusterIssuer/public is an ACME issuer"},
		"a key that it lacks": {webService + deployment("volumes: [{secret: {secretName: demo.tls, items: [{key: ca.crt}, {key: cert.pem}]}}]") + withTLS(""),
			`document 2, Deployment "web", line 12: it requires the key "cert.pem" of "demo.tls", but cert-manager writes only tls.crt, tls.key, ca.crt; set the chart's`},
		"a dotted volume": {webService + deployment("volumes: [{name: demo.tls, secret: {secretName: demo.tls}}]") + withTLS(""),
			`document 2, Deployment "web", line 12: the volume "demo.tls" is named after the leaf, and Kubernetes allows no dot there; set ` + leaf + ".secretName to a name such as demo-tls"},
		"their Certificate has the name": {webService + certificate("demo.tls", "secretName: other") + withTLS(""), `document 2, Certificate "demo.tls", line 6: the chain needs this name`},
		"their Issuer has the name":      {webService + "---\napiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {name: demo.ca}\n" + withTLS(""), `document 2, Issuer "demo.ca", line 6: the chain needs this name`},
		"their Secret is the CA's":       {webService + secret("demo.ca-tls", "") + withTLS(""), `document 2, Secret "demo.ca-tls", line 6: the chain needs the Secret "demo.ca-tls"`},
		"their Secret is the CA cert":    {webService + secret("demo.ca-cert", "") + withTLS(""), `document 2, Secret "demo.ca-cert", line 6: the chain needs the Secret "demo.ca-cert"`},
	} {
		t.Run(name, func(t *testing.T) { checkRefusal(t, render.Options{}, c.input, c.want) })
	}
}

func TestChainAcceptsWhatIsJustWithinLimits(t *testing.T) {
	release := strings.Repeat("a", 61)
	input := strings.Replace(webService, "demo", release, 1) +
		deployment("volumes: [{name: web-tls, secret: {secretName: web-tls, optional: true, items: [{key: extra}]}}]") +
		withLeaf("secretName: web-tls, duration: 90d, renewBefore: 89d23h")
	output, report := mustRun(t, render.Options{}, input)
	if ca := certificateIn(t, output, release+".ca"); len(ca.Spec.CommonName) != 64 || len(report.Warnings) > 0 {
		t.Errorf("common name %q, warnings %q", ca.Spec.CommonName, report.Warnings)
	}
	if !strings.HasSuffix(output, "  duration: 2160h\n  renewBefore: 2159h\n") {
		t.Errorf("got:\n%s", output)
	}
}
