package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/drill"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/run/cli"
)

func inAllNamespaces(s *cli.Session) { s.Namespace = "" }

func (term terminal) in(namespace string) terminal {
	term.Namespace = term.Cluster.Namespace(namespace)
	return term
}

// newSyncedIncident has the leaked value in the Secret db of apps, where nothing reads it, and of east and west, which each have a paused reader.
func newSyncedIncident(t *testing.T) (home, east, west terminal) {
	home = newIncident(t)
	home.Set("db", "a", leaked)
	east, west = home.in("east"), home.in("west")
	for _, in := range []terminal{east, west} {
		in.Set("db", "a", leaked)
		in.Add("Deployment/"+in.Name, 1, "keyturn.dev/live-pin: db", "db")
		in.Annotate("Namespace/"+in.Name, "paused", "true")
	}
	return home, east, west
}

func writeInAll(value string, all ...terminal) {
	for _, in := range all {
		in.Set("db", "a", value)
	}
}

func TestRevokeInAllNamespaces(t *testing.T) {
	home, east, west := newSyncedIncident(t)
	// This one has the name, and a password of its own.
	stranger := home.in("stranger")
	stranger.Set("db", "a", "its-own-first")
	stranger.Add("Deployment/own", 1, "keyturn.dev/live-pin: db, keyturn.dev/on-failure: halt", "db")
	stranger.Set("db", "a", "its-own-second")
	reports := home.in("reports")
	reports.write("dsn", "url", urlWith(leaked))
	reports.Add("Deployment/nightly", 1, "", "dsn")
	writeInAll(fresh, home, east, west)

	home.expectRefusalInAll(cli.Revocation{}, "secret/db differs between the namespaces apps and stranger; add -n")
	request := cli.Revocation{Home: "apps", Timeout: 10 * time.Minute}
	var plan string
	home.ExpectNoWrite(func() {
		plan = home.expectRevoke(false, func(s *cli.Session) { drill.DryRun(s); inAllNamespaces(s) }, request)
	})
	writes := len(home.Writes())
	for _, out := range []string{plan, home.expectRevoke(false, inAllNamespaces, request)} {
		home.ExpectLines(out, 1, "west/Deployment/west rolled")
		home.ExpectLines(out, 2, "Secret/db-", " deleted ")
		home.ExpectLines(out, 1, " remains ")
		home.ExpectLines(out, 1, "reports ", "Secret/dsn", "data.url")
		home.ExpectLines(out, 0, "stranger")
	}
	east.ExpectReady("east", "db/a", fresh)
	west.ExpectReady("west", "db/a", fresh)
	home.ExpectEvents(cluster.Revoked, 3)
	if list, _ := home.Rotator().Revoked(t.Context(), "stranger"); len(list.Names()) > 0 || reports.Get("Secret/keyturn.revoked") != nil {
		t.Errorf("it wrote %q", home.Writes()[writes:])
	}

	// No copy is left to search by, and the pod outlasts the URL.
	reports.write("dsn", "url", urlWith(fresh))
	home.ExpectLines(home.expectRevoke(false, inAllNamespaces, request), 1, "reports ", "Pod/nightly-", "remains")
	reports.later(func() { reports.Redeploy("Deployment/nightly") })
	home.ExpectLines(home.expectRevoke(true, inAllNamespaces, request), 1, "is gone from every namespace")
}

func (term terminal) expectRefusalInAll(request cli.Revocation, want string) {
	term.T.Helper()
	if out, _, err := term.revoke(inAllNamespaces, request); !strings.Contains(fmt.Sprint(err), want) {
		term.T.Fatalf("got %v; want a refusal with %q\n%s", err, want, out)
	}
	term.ExpectEvents(cluster.Revoked, 0)
}

func TestRevokeInAllNamespacesStopsATypoAtOneReader(t *testing.T) {
	home, east, west := newSyncedIncident(t)
	writeInAll("bad", home, east, west)
	for range 2 {
		home.expectRefusalInAll(cli.Revocation{}, "namespace east: nothing is revoked, since Deployment/east failed")
	}
	home.ExpectReached("bad", "east")
}

func TestRevokeInAllNamespacesNeedsOneProof(t *testing.T) {
	home, east, west := newSyncedIncident(t)
	writeInAll(fresh, home, east, west)
	out := home.expectRevoke(true, inAllNamespaces, keyA)
	before, _, _ := strings.Cut(out, " keeps the a ")
	home.ExpectLines(before, 1, "east/Deployment/east rolled")
	home.ExpectLines(before, 0, "west")
}

func TestRevokeInAllNamespacesNamesOneThatLacksTheNewValue(t *testing.T) {
	home, east, west := newSyncedIncident(t)
	writeInAll(fresh, home, east)
	request := cli.Revocation{Home: "apps", Timeout: 10 * time.Minute}
	home.ExpectLines(home.expectRevoke(false, inAllNamespaces, request), 1, "west ", "Secret/db ", "does not have the new value yet")
	west.ExpectReady("west", "db/a", leaked)
	writeInAll(fresh, west)
	home.expectRevoke(true, inAllNamespaces, request)
	west.ExpectReady("west", "db/a", fresh)
}

func TestRevokeInAllNamespacesAfterARunInOne(t *testing.T) {
	home := newIncident(t)
	east := home.in("east")
	east.write("db", "a", leaked)
	east.Add("Deployment/east", 1, "keyturn.dev/live-pin: db", "db")
	home.in("reports").Set("dsn", "url", urlWith(leaked))
	writeInAll(fresh, home, east)
	east.expectRevoke(true, nil, keyA)
	home.ExpectLines(home.expectRevoke(false, inAllNamespaces, cli.Revocation{}), 1, "reports ", "Secret/dsn")

	home.Intercept = func(r fake.Request) fake.Fault {
		if r.Key.Namespace != "" {
			return fake.Fault{}
		}
		return withoutRight("list Secret/")(r)
	}
	home.ExpectLines(home.expectRevoke(false, inAllNamespaces, cli.Revocation{}), 1, " unknown ", "missing the right")
}
