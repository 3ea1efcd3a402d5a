package render_test

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"keyturn.dev/keyturn/internal/testkit"
	"keyturn.dev/keyturn/render"
)

var inApps = render.Options{Config: render.Config{Namespace: "apps"}}

func TestCorpus(t *testing.T) {
	expected := map[string][]string{}
	for _, line := range strings.Split(strings.TrimSpace(testkit.Read(t, testkit.Corpus(t, "expected.tsv"))), "\n")[1:] {
		stream, row, _ := strings.Cut(line, "\t")
		expected[stream] = append(expected[stream], row)
	}
	testkit.EachStream(t, func(t *testing.T, name, input string) {
		output, report := mustRun(t, inApps, input)
		var got []string
		for _, s := range report.Secrets {
			if len(s.Consumers) > 0 {
				got = append(got, strings.Join([]string{s.Namespace, s.Name, s.Action, s.Copy + s.Reason}, "\t"))
			}
		}
		if diff := cmp.Diff(slices.Sorted(slices.Values(expected[name])), slices.Sorted(slices.Values(got))); diff != "" {
			t.Errorf("-expected.tsv +got:\n%s", diff)
		}
		checkMeaning(t, []byte(input), []byte(output), "apps", nil)
		checkBytes(t, []byte(input), []byte(output))
		checkSecondPass(t, inApps, output)
	})
}

func TestCorpusWithConfigMaps(t *testing.T) {
	opts := render.Options{Config: render.Config{Namespace: "apps", ConfigMaps: new(true)}}
	testkit.EachStream(t, func(t *testing.T, _, input string) {
		input = testkit.WithoutCRDs(input)
		output, _ := mustRun(t, opts, input)
		checkMeaning(t, []byte(input), []byte(output), "apps", nil)
		checkSecondPass(t, opts, output)
	})
}

func TestCorpusRedisGetsAChain(t *testing.T) {
	input := testkit.Read(t, testkit.Corpus(t, "bitnami-redis--existing.yaml"))
	output, report := mustRun(t, render.Options{Config: render.Config{TLS: render.TLS{Enabled: new(true)}}}, input)
	checkMeaning(t, []byte(input), []byte(output), "", report.Added)
	leaf := certificateIn(t, output, "demo.tls")
	stamped := 0
	for _, o := range readObjects(t, []byte(output)) {
		host := o.GetName() + ".apps.svc.cluster.local"
		if o.GetKind() == "StatefulSet" {
			host = o.GetName() + "-0." + stringAt(o, "spec", "serviceName") + ".apps.svc.cluster.local"
			if stringAt(o, "spec", "template", "metadata", "annotations", "keyturn.dev/tls-hash") != "" {
				stamped++
			}
		} else if o.GetKind() != "Service" {
			continue
		}
		if err := (&x509.Certificate{DNSNames: leaf.Spec.DNSNames}).VerifyHostname(host); err != nil {
			t.Error(err)
		}
	}
	if stamped != 2 || len(report.Warnings) > 0 {
		t.Errorf("%d StatefulSets carry the hash, want 2; warnings: %q", stamped, report.Warnings)
	}
}
