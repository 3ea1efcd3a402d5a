package diff

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/render"
)

// TestAnInstalledReleaseAgainstARawRender is the recipe for a Helm upgrade. diff
// is given neither the key nor Helm's version.
func TestAnInstalledReleaseAgainstARawRender(t *testing.T) {
	release := app + issued
	for _, helm := range []string{"3.19.0", "3.22.1"} {
		installed, _, err := render.Run(render.Options{Config: inApps, HelmVersion: helm, HashKey: []byte("pepper")}, render.Input{Data: []byte(release)})
		if err != nil {
			t.Fatal(err)
		}
		for next, want := range map[string][]string{
			release:                       nil,
			change(release, "one", "two"): {"Deployment/api db:content[password]", "Deployment/web db:content[password]"},
			change(release, "user: app", "user: other"): {"Deployment/api db:content[user]", "Deployment/web db:unread-keys[user] only unread-keys"},
			change(release, "[a]", "[b]"):               {"StatefulSet/store certs:certificate[]"},
		} {
			before, _ := stream.Read(stream.Input{Data: installed})
			after, _ := stream.Read(stream.Input{Data: []byte(next)})
			r, err := Compare(before, after, Options{Options: plan.Options{Config: render.Config{Namespace: "apps"}}})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, lines(r)); diff != "" {
				t.Errorf("under Helm %s (-want +got):\n%s", helm, diff)
			}
		}
	}
}

func TestFromCopiesToAHashAndBack(t *testing.T) {
	output, _, err := render.Run(render.Options{Config: inApps, HelmVersion: "3.19.0"}, render.Input{Data: []byte(app)})
	if err != nil {
		t.Fatal(err)
	}
	stamped, copied := string(output), filtered(t, app)
	for _, c := range []struct{ before, after, reason string }{{copied, stamped, "stamping"}, {stamped, copied, "stamping"}, {app, stamped, "adoption"}} {
		got := lines(compare(t, c.before, c.after, false))
		if len(got) != 2 || !strings.HasPrefix(got[0], "Deployment/api db:"+c.reason+"[]") {
			t.Errorf("got %q, want two rolls for %s", got, c.reason)
		}
	}
}
