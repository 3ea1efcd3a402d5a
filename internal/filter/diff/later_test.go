package diff

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestWhoRollsOnceAControllerHasWritten(t *testing.T) {
	const all, reloaded = "{secret: {secretName: db}}", `reloader.stakater.com/auto: "true"`
	readers := workloadDocument("Deployment", "web", "", all) +
		workloadDocument("Deployment", "api", "", "{secret: {secretName: db, items: [{key: user}]}}") +
		workloadDocument("Deployment", "other", reloaded, all) +
		workloadDocument("Deployment", "self", "keyturn.dev/ignore: db", all)
	sealed := readers + "---\n{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: db}, spec: {encryptedData: {password: one, user: app}}}\n"
	external := readers + "---\n{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: db}, spec: {data: [{remoteRef: {key: one}}]}}\n"
	entry := func(producer string, keys []string, followers ...string) []Unrolled {
		return []Unrolled{{
			Kind: "Secret", Namespace: "apps", Secret: "db", Keys: keys, Reason: "produced", Producer: producer,
			Workloads: []string{"Deployment/self"}, Followers: followers, Restarted: []string{"Deployment/other"},
		}}
	}
	for name, c := range map[string]struct {
		before, after string
		want          []Unrolled
	}{
		"ciphertext":         {sealed, change(sealed, "one", "two"), entry("SealedSecret/db", []string{"password"}, "Deployment/web")},
		"beside a roll":      {sealed, change(change(sealed, "one", "two"), "web-1", "web-2"), entry("SealedSecret/db", []string{"password"}, "Deployment/web")},
		"a comma in a value": {sealed, change(sealed, "one", "one,tail"), entry("SealedSecret/db", []string{}, "Deployment/api", "Deployment/web")},
		"a remote key":       {external, change(external, "one", "two"), entry("ExternalSecret/db", []string{}, "Deployment/api", "Deployment/web")},
		"a new producer":     {readers, external, entry("ExternalSecret/db", []string{}, "Deployment/api", "Deployment/web")},
		"a producer's label": {sealed, change(sealed, "{name: db}", "{name: db, labels: {a: b}}"), []Unrolled{}},
	} {
		for _, before := range []string{c.before, filtered(t, c.before)} {
			if diff := cmp.Diff(c.want, compare(t, before, c.after, false).Unrolled); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	}
}

func TestAFollowerThatReadsTheCopyRollsOnce(t *testing.T) {
	both := secretDocument("", "password: one") + workloadDocument("Deployment", "web", "keyturn.dev/follow: secret/db", "{secret: {secretName: db}}")
	for after, want := range map[string]string{
		change(both, "one", "two"):                                  "Deployment/web db:content[password]",
		change(filtered(t, both), "password: one", "password: two"): "unrolled db:not-refiltered[password] stale[Deployment/web] followers[]",
	} {
		if diff := cmp.Diff([]string{want}, lines(compare(t, filtered(t, both), after, false))); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
}
