package config

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/testkit"
)

func parse(text string) (Config, error) { return Parse(stream.Input{Data: []byte(text)}) }

func TestParseKeepsTextAsWritten(t *testing.T) {
	got, err := parse(`
apiVersion: keyturn.dev/v1
kind: Config
metadata: {name: keyturn, anything: [goes]}
release: 123
configMaps: yes
include:
exclude: []
tls:
  enabled: "false"
  settings: {authClients: no, port: 0440, none: }
`)
	want := Config{
		Release: "123", ConfigMaps: new(true), Exclude: []string{},
		TLS: TLS{Enabled: new(false), Settings: map[string]string{"authClients": "no", "port": "0440", "none": ""}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func leaf(fields string) string { return "tls:\n  certificates:\n  - " + fields }

var refusals = map[string]string{
	"configmaps: true":                       "line 1: unknown field configmaps; did you mean configMaps?",
	"tls:\n  issuer: x":                      "line 2: unknown field tls.issuer; the fields here are enabled, issuerRef, clusterDomain, settings, shareWith, lock, certificates",
	"tls: {metadata: {}}":                    "unknown field tls.metadata",
	leaf("subject: {organisations: [x]}"):    "line 3: unknown field tls.certificates[0].subject.organisations; did you mean organizations?",
	"tls: true":                              "tls must be a mapping",
	"exclude: db":                            "exclude must be a list",
	"release: [a]":                           "release must be one piece of text",
	"configMaps: maybe":                      "configMaps must be true or false",
	leaf("privateKey: {size: big}"):          "tls.certificates[0].privateKey.size must be a whole number",
	"kind: Kustomization":                    `kind is "Kustomization"`,
	"release: a\n---\nrelease: b":            "document 2, line 3: a Config file holds one document",
	"release: Demo":                          `release: "Demo" is not a valid name`,
	"namespace: a.b":                         `namespace: "a.b" is not a valid name`,
	"retain:\n- flux\n- argo":                `line 3: retain[1]: "argo" is not known; use one of: argocd, flux, helm, none`,
	"retain: [none, helm]":                   "retain: none cannot stand beside a host",
	"include: ['[a']":                        `include[0]: "[a" is not a glob`,
	"exclude: [secret/db]":                   `exclude[0]: "secret/db" is not a glob for a name`,
	"copyLabels: ['team/*']":                 `copyLabels[0]: "team/*" is not a label's key`,
	"workloads:\n- path: a":                  "line 2: workloads[0].kind: is missing",
	"workloads: [{kind: A, group: a.io/v1}]": `workloads[0].group: "a.io/v1" has a version`,
	"references: [{kind: A, path: 'a[0]'}]":  `references[0].path: "a[0]" is not a path`,
	"producers: [{kind: A}]":                 `producers[0].path: "" is not a path`,
	"producers: [{kind: A.a.io, path: a}]":   `producers[0].kind: "A.a.io" is not a kind`,
	"producers: [{kind: '*', path: a}]":      `producers[0].kind: "*" is not a kind`,
	"producerLabels: ['a.io/*']":             `producerLabels[0]: "a.io/*" is not the start of a key`,
	"producerAnnotations: ['']":              `producerAnnotations[0]: "" is not the start of a key`,

	"producers: [{kind: A, path: a, namespaceField: spec.namespace}]":       `namespaceField: "spec.namespace" is not a field's name`,
	"producers: [{kind: A, path: a, namespaceField: b, clusterWide: true}]": "namespaceField: cannot stand beside clusterWide",
	"producers: [{kind: A, path: 'a[]', namespaceField: b}]":                "namespaceField: there is no field beside a name in a list",

	"tls: {certificates: []}":                         "tls.certificates: is empty",
	"tls: {certificates: [{}, {name: tls}]}":          `tls.certificates[1].name: two leaves are named "tls"`,
	"tls: {clusterDomain: .local}":                    `tls.clusterDomain: ".local" is not a valid name`,
	"tls: {issuerRef: {kind: Issuer}}":                "tls.issuerRef.name: is missing",
	"tls: {issuerRef: {name: a, kind: StepIssuer}}":   `tls.issuerRef.kind: "StepIssuer" is neither Issuer nor ClusterIssuer; for an external issuer, give its group too`,
	"tls: {issuerRef: {name: a, group: example.com}}": "tls.issuerRef.kind: is missing",
	leaf("name: ca-cert"):                             `name: "ca-cert" is reserved for the CA`,
	leaf("name: a.b"):                                 `name: "a.b" is not a valid name`,
	leaf("secretName: Web"):                           `secretName: "Web" is not a valid name`,
	leaf("dnsNames: [a_b.example.com]"):               `dnsNames[0]: "a_b.example.com" is not a DNS name`,
	leaf("dnsNames: [a.*.example.com]"):               "is not a DNS name",
	leaf("dnsNames: [example.com.]"):                  "is not a DNS name",
	leaf("dnsNames: [bücher.example]"):                "is not a DNS name",
	leaf("dnsNames: [\u212Aey.example]"):              "is not a DNS name",
	leaf("dnsNames: [10.0.0.1]"):                      "is an address, which clients never match as a name; move it to ipAddresses",
	leaf("ipAddresses: [10.0.0.0/8]"):                 `ipAddresses[0]: "10.0.0.0/8" is not an IP address`,
	leaf("uris: [web]"):                               `uris[0]: "web" is not an absolute URI`,
	leaf("uris: ['spiffe://a..b/c']"):                 "is not an absolute URI",
	leaf("usages: [serverAuth]"):                      `usages[0]: "serverAuth" is not known; use one of: server auth, client auth`,
	leaf("duration: 1y"):                              `duration: "1y" is not a duration; write days, hours or minutes`,
	leaf("duration: 999999d"):                         "is not a duration",
	leaf("duration: 59m"):                             "duration: 59m is under cert-manager's minimum",
	leaf("renewBefore: 0s"):                           "renewBefore: 0s is under cert-manager's minimum",
	leaf("renewBefore: 90d"):                          "renewBefore: 90d is not below the duration, 2160h; shorten it",
	leaf("{duration: 24h, renewBefore: 2d}"):          "renewBefore: 2d is not below the duration, 24h",
	leaf("privateKey: {algorithm: rsa}"):              `algorithm: "rsa" is not known; use one of: ECDSA, RSA, Ed25519`,
	leaf("privateKey: {size: 2048}"):                  "size: 2048 does not suit ECDSA; use 256, 384 or 521, or set algorithm to RSA",
	leaf("privateKey: {algorithm: RSA, size: 1024}"):  "size: 1024 does not suit RSA",
	leaf("privateKey: {algorithm: Ed25519, size: 1}"): "size: an Ed25519 key has one size",
	leaf("privateKey: {encoding: PEM}"):               `encoding: "PEM" is not known`,
	leaf("privateKey: {rotationPolicy: always}"):      `rotationPolicy: "always" is not known`,
}

func TestRefusals(t *testing.T) {
	for text, want := range refusals {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q\ngot:  %v\nwant: %s", text, err, want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{"90d": "2160h", "1.5d": "36h", "1d12h30m": "36h30m", "90m": "1h30m", "3610s": "1h0m10s", "600s": "10m"} {
		if got, err := parseDuration("duration", text); err != nil || FormatDuration(got) != want {
			t.Errorf("%s gave %s, %v; want %s", text, FormatDuration(got), err, want)
		}
	}
}

// FuzzParse checks that a Config is refused on one line, or else survives being
// written and read again, and layering.
func FuzzParse(f *testing.F) {
	f.Add(testkit.Read(f, "../../../testdata/golden/tls/every-field/config.yaml"))
	for text := range refusals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parse(text)
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("the error has several lines: %v", err)
			}
			return
		}
		first, _ := json.Marshal(c)
		again, err := parse(string(first))
		if second, _ := json.Marshal(again); err != nil || string(second) != string(first) {
			t.Fatalf("%s came back as %s, %v", first, second, err)
		}
		if err := Validate(Layer(Defaults(), c, again)); err != nil {
			t.Fatalf("valid layers gave %v", err)
		}
	})
}
