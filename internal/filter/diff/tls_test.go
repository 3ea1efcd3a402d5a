package diff

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func withTLSConfig(fields string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: web}}\n---\n{apiVersion: keyturn.dev/v1, kind: Config, release: demo, tls: {" + fields + "}}\n"
}

const leafVolume = "{name: v, secret: {secretName: demo.tls}}"

func TestACertificateThatGoesIsAHazard(t *testing.T) {
	readers := workloadDocument("Deployment", "web", "", leafVolume) + workloadDocument("Deployment", "proxy", "keyturn.dev/ignore: demo.tls", leafVolume)
	live := filtered(t, readers+withTLSConfig("enabled: true"))
	dropped := []string{"Deployment/web demo.tls:removal[]", "Deployment/proxy still reads", "Deployment/web still reads"}
	for name, c := range map[string]struct {
		after string
		want  []string
	}{
		"raw":      {readers, dropped},
		"filtered": {filtered(t, readers), dropped},
		"kept":     {readers + withTLSConfig("enabled: true"), nil},
		"replaced": {readers + "---\n{apiVersion: v1, kind: Secret, metadata: {name: demo.tls}, stringData: {tls.crt: leaf}}\n", []string{"Deployment/web demo.tls:content[]"}},
	} {
		if diff := cmp.Diff(c.want, lines(compare(t, live, c.after, false))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestALockedModeThatChangesIsAHazard(t *testing.T) {
	live := filtered(t, workloadDocument("StatefulSet", "store", "", "")+withTLSConfig("lock: true"))
	for fields, want := range map[string]bool{"enabled: true, lock: true": true, "enabled: true": false} {
		raw := workloadDocument("StatefulSet", "store", "", leafVolume) + withTLSConfig(fields)
		for _, after := range []string{raw, filtered(t, raw)} {
			if got := compare(t, live, after, false).Warnings; strings.Contains(strings.Join(got, "\n"), `locked to TLS "off" and would get "on"`) != want {
				t.Errorf("%s: got %q", fields, got)
			}
		}
	}
}
