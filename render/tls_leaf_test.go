package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/render"
)

func requiring(keys ...string) string {
	return deployment("volumes: [{name: v, secret: {secretName: demo.tls, items: [{key: " + strings.Join(keys, "}, {key: ") + "}]}}]")
}

func statefulSet(service, podSpec string) string {
	return "---\napiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: store}\nspec: {serviceName: " + service + ", template: {spec: {" + podSpec + "}}}\n"
}

func issuer(name, spec string) string {
	return "---\napiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

func TestALeafShapesItsSecret(t *testing.T) {
	input := webService + requiring("keystore.jks", "truststore.jks", "keystore.p12", "truststore.p12", "key.der", "tls-combined.pem") +
		withLeaf(`secretTemplate: {labels: {team: shop}, annotations: {example.com/owner: shop}}, additionalOutputFormats: [{type: DER}, {type: CombinedPEM}],
    keystores: {jks: {create: true, alias: web, password: changeit}, pkcs12: {create: true, profile: Modern2023, passwordSecretRef: {name: store, key: password}}}`)
	output, report := mustRun(t, render.Options{}, input)
	spec := certificateIn(t, output, "demo.tls").Spec
	got := asJSON(t, spec.SecretTemplate) + asJSON(t, spec.AdditionalOutputFormats) + asJSON(t, spec.Keystores.PKCS12) + *spec.Keystores.JKS.Alias + *spec.Keystores.JKS.Password
	const want = `{"annotations":{"example.com/owner":"shop"},"labels":{"team":"shop"}}[{"type":"DER"},{"type":"CombinedPEM"}]` +
		`{"create":true,"profile":"Modern2023","passwordSecretRef":{"name":"store","key":"password"}}webchangeit`
	if got != want || strings.Count(output, "passwordSecretRef") != 1 {
		t.Errorf("got %s in:\n%s", got, output)
	}
	if text := asJSON(t, report); !strings.Contains(text, "cmctl renew demo.tls") || strings.Contains(text, "changeit") {
		t.Errorf("the report is %s", text)
	}
}

func TestShareWithReachesTheSourceOfTheCA(t *testing.T) {
	const shared = "shareWith: [team-*, billing]\n  certificates: [{secretTemplate: {annotations: {a: b}}}]"
	const published = `"keyturn.dev/publish-ca":"demo.ca-cert","keyturn.dev/share-with":"billing,team-*"}}`
	for _, c := range []struct{ more, certificate, want string }{
		{"", "demo.ca", `{"annotations":{` + published},
		{"", "demo.tls", `{"annotations":{"a":"b"}}`},
		{"\n  issuerRef: {name: vault}", "demo.tls", `{"annotations":{"a":"b",` + published},
	} {
		output, _ := mustRun(t, render.Options{}, webService+withTLS(shared+c.more))
		if got := asJSON(t, certificateIn(t, output, c.certificate).Spec.SecretTemplate); got != c.want {
			t.Errorf("%s%s: got %s", c.certificate, c.more, got)
		}
	}
}

func TestWhatAsksForACAIsFollowed(t *testing.T) {
	for kind, volume := range map[string]string{"Secret": "secret: {secretName: ca}", "ConfigMap": "configMap: {name: ca}"} {
		_, report := mustRun(t, render.Options{}, deployment("volumes: [{name: v, "+volume+"}]")+
			"---\n{apiVersion: v1, kind: "+kind+", metadata: {name: ca, annotations: {keyturn.dev/ca-from: apps/demo.ca-cert}}}\n")
		if len(report.Workloads) != 1 || !slices.Equal(report.Workloads[0].Follow, []string{strings.ToLower(kind) + "/ca"}) ||
			!strings.Contains(report.Secrets[0].Explanation, "--share-cas") {
			t.Errorf("got %s", asJSON(t, report))
		}
	}
}

func TestAStatefulSetsPodsAreNamedBehindAnyService(t *testing.T) {
	for service, want := range map[string]bool{"web": true, "other": false} {
		output, _ := mustRun(t, render.Options{}, webService+statefulSet(service, "")+withTLS(""))
		if names := certificateIn(t, output, "demo.tls").Spec.DNSNames; slices.Contains(names, "*.web.apps.svc.cluster.local") != want {
			t.Errorf("with the serviceName %s: got %q", service, names)
		}
	}
}

func TestLeafRefusals(t *testing.T) {
	const (
		leaf     = "tls.certificates[0]"
		inConfig = "document 2, Config, line 11: " + leaf
		reader   = `document 2, Deployment "web", line 12: it requires `
		noCA     = ", but Issuer/acme is an ACME issuer, which writes no ca.crt"
	)
	acme := func(fields string) string {
		return issuer("acme", "acme: {server: x}") +
			withTLS("issuerRef: {name: acme}\n  certificates: [{services: [], localhost: false, dnsNames: [shop.example.com], "+fields+"}]")
	}
	var services strings.Builder
	for i := range 200 {
		services.WriteString(strings.Replace(webService, "web", fmt.Sprintf("demo-kube-prometheus-stack-%03d", i), 1))
	}
	for name, c := range map[string]struct{ input, want string }{
		"200 Services": {services.String() + withTLS(""), leaf + `: the leaf "demo.tls" would have 805 DNS names and a request of about 4`},
		"a keystore that is not asked for": {requiring("keystore.jks") + withLeaf("keystores: {jks: {create: false, password: hunter2}}"),
			reader + `the key "keystore.jks" of "demo.tls", which cert-manager writes only if asked; set ` + leaf + ".keystores.jks, with create: true"},
		"the other format": {requiring("key.der") + withLeaf("additionalOutputFormats: [{type: CombinedPEM}]"),
			reader + `the key "key.der" of "demo.tls", which cert-manager writes only if asked; set ` + leaf + ".additionalOutputFormats: [{type: DER}]"},
		"a keystore by another name": {requiring("kafka.p12") + withLeaf("keystores: {pkcs12: {create: true, password: hunter2}}"),
			reader + `the key "kafka.p12" of "demo.tls", but cert-manager writes only tls.crt, tls.key, ca.crt, keystore.p12, truststore.p12;`},
		"a password that is not there": {secret("store", "stringData: {pass: hunter2}") + withLeaf("keystores: {jks: {create: true, passwordSecretRef: {name: store, key: password}}}"),
			leaf + `.keystores: the Secret "store" has no key "password"`},
		"no create":          {withLeaf("keystores: {jks: {password: hunter2}}"), inConfig + ".keystores.jks.create is missing"},
		"no password":        {withLeaf("keystores: {jks: {create: true}}"), inConfig + ".keystores.jks: needs either password or passwordSecretRef"},
		"two passwords":      {withLeaf("keystores: {pkcs12: {create: true, password: hunter2, passwordSecretRef: {name: a, key: b}}}"), inConfig + ".keystores.pkcs12: needs either"},
		"an empty password":  {withLeaf("keystores: {jks: {create: true, password: ''}}"), inConfig + ".keystores.jks.password: is empty"},
		"no key":             {withLeaf("keystores: {jks: {create: true, passwordSecretRef: {name: hunter2}}}"), inConfig + ".keystores.jks.passwordSecretRef: needs the name"},
		"an unknown profile": {withLeaf("keystores: {pkcs12: {create: true, password: hunter2, profile: Modern}}"), inConfig + `.keystores.pkcs12.profile: "Modern" is not known`},
		"a format twice":     {withLeaf("additionalOutputFormats: [{type: DER}, {type: DER}]"), inConfig + ".additionalOutputFormats[1].type: DER is listed twice"},
		"a bad label":        {withLeaf("secretTemplate: {labels: {a: hunter2!}}"), inConfig + ".secretTemplate.labels: the value of a"},
		"a reserved mark":    {withLeaf("secretTemplate: {annotations: {cert-manager.io/alt-names: a}}"), inConfig + ".secretTemplate.annotations: cert-manager refuses"},
		"two in one glob":    {withTLS("shareWith: ['a,b']"), `document 2, Config, line 11: tls.shareWith[0]: "a,b" is not a glob for a namespace`},

		"ACME and a common name": {acme("commonName: shop"), leaf + ".commonName: Issuer/acme is an ACME issuer, which needs the common name among"},
		"ACME and ca.crt":        {requiring("tls.crt", "ca.crt") + acme("commonName: shop.example.com"), reader + `the key "ca.crt" of "demo.tls"` + noCA},
		"ACME and a truststore": {requiring("keystore.jks", "truststore.jks") + acme("keystores: {jks: {create: true, password: hunter2}}"),
			reader + `the key "truststore.jks" of "demo.tls"` + noCA},
		"ACME and the published CA": {mounting("demo.ca-cert") + acme(""), reader + `"demo.ca-cert"` + noCA},
	} {
		t.Run(name, func(t *testing.T) { checkRefusal(t, render.Options{}, webService+c.input, c.want) })
	}
	mustRun(t, render.Options{Strict: true}, webService+mounting("demo.tls")+acme("commonName: shop.example.com"))
}

func TestAnIssuerThatMayRefuseTheNamesIsNoted(t *testing.T) {
	const public = "issuerRef: {name: letsencrypt, kind: ClusterIssuer}"
	for config, want := range map[string]string{
		withTLS(public): "ClusterIssuer/letsencrypt must allow the names of demo.tls, such as localhost, web",
		withTLS(public + "\n  certificates: [{services: [], localhost: false, dnsNames: [shop.example.com]}]"): "",
		issuer("own", "ca: {secretName: own}") + withTLS("issuerRef: {name: own}"):                             "",
		withTLS(""): "",
	} {
		_, report := mustRun(t, render.Options{Strict: true}, webService+mounting("demo.tls")+config)
		if got, _, _ := strings.Cut(strings.Join(report.TLSNotes, "\n"), ". "); got != want {
			t.Errorf("%s: got %q", config, got)
		}
	}
}

func TestALeafThatNothingRenewsIsWarnedOf(t *testing.T) {
	reader := func(secret, annotations string) string {
		return strings.Replace(mounting(secret), "name: web", "name: web\n  labels: {app.kubernetes.io/instance: demo}\n  annotations: {"+annotations+"}", 1)
	}
	for name, c := range map[string]struct {
		input string
		warns bool
	}{
		"no --tls":                 {reader("demo.tls", ""), true},
		"--release alone":          {mounting("shop.tls") + configDocument("release: shop"), true},
		"it reloads by itself":     {reader("demo.tls", "keyturn.dev/ignore: demo.tls"), true},
		"turned off in the Config": {mounting("web-tls") + configDocument("tls: {enabled: false, certificates: [{secretName: web-tls}]}"), true},
		"a renamed leaf":           {reader("demo.tls", "") + withLeaf("name: server"), true},

		"--tls":               {reader("demo.tls", "") + withTLS(""), false},
		"its own Certificate": {reader("demo.tls", "") + certificate("mine", "secretName: demo.tls"), false},
		"another's leaf":      {reader("platform.tls", ""), false},
		"another name":        {reader("demo-tls", ""), false},
		"listed by hand":      {reader("demo.tls", "keyturn.dev/follow: demo.tls"), false},
	} {
		if _, report := mustRun(t, render.Options{}, webService+c.input); strings.Contains(asJSON(t, report.Warnings), "so it will expire") != c.warns {
			t.Errorf("%s: got %q", name, report.Warnings)
		}
	}
}

func TestTLSLockStampsEveryObject(t *testing.T) {
	mounts := func(source string) string { return statefulSet("web", "volumes: [{name: v, secret: {"+source+"}}]") }
	locked := render.Options{Config: render.Config{Namespace: "apps", TLS: render.TLS{Lock: new(true)}}}
	base := webService + secret("db", "stringData: {password: hunter2}") + mounting("db")
	for name, c := range map[string]struct{ input, want string }{
		"a leaf":                 {mounts("secretName: peers") + withLeaf("secretName: peers"), "on"},
		"a pinned certificate":   {mounts("secretName: peers") + secret("peers", "stringData: {tls.crt: leaf}"), "on"},
		"one from elsewhere":     {mounts("secretName: store-tls"), "on"},
		"tls.crt of any Secret":  {mounts("secretName: peers, items: [{key: tls.crt}]"), "on"},
		"a password":             {mounts("secretName: db"), "off"},
		"a leaf that is unread":  {mounts("secretName: db") + withTLS(""), "off"},
		"the leaf's CA alone":    {mounts("secretName: demo.tls, items: [{key: ca.crt}]") + withTLS(""), "off"},
		"the published CA":       {mounts("secretName: other.ca-cert"), "off"},
		"a Deployment's own TLS": {strings.Replace(mounting("web-tls"), "name: web\n", "name: front\n", 1), "off"},
	} {
		t.Run(name, func(t *testing.T) {
			output, report := mustRun(t, locked, base+c.input)
			for _, o := range readObjects(t, []byte(output)) {
				if got := o.GetAnnotations()["keyturn.dev/tls-mode"]; got != c.want || report.TLSMode != c.want {
					t.Errorf("%s has %q, and the report %q", title(o), got, report.TLSMode)
				}
			}
			checkSecondPass(t, locked, output)
			// The stamp is on no pod template, and in no name.
			plain, without := mustRun(t, render.Options{Config: render.Config{Namespace: "apps"}}, base+c.input)
			if asJSON(t, report.Workloads) != asJSON(t, without.Workloads) || strings.Contains(plain, "tls-mode") {
				t.Errorf("without the lock:\n%s", plain)
			}
			if later, _ := mustRun(t, locked, plain); strings.Count(later, "tls-mode") != strings.Count(output, "tls-mode") {
				t.Errorf("when a later run locks:\n%s", later)
			}
		})
	}
	sealed := secret("sealed", "stringData: {password: ENC}\nsops: {version: 3.9.0}")
	if output, _ := mustRun(t, locked, sealed); output != sealed {
		t.Errorf("what SOPS encrypted became:\n%s", output)
	}
}
