package roll_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a workload, its Secrets and its baseline, with a clock.
type world struct {
	t     *testing.T
	facts roll.Facts
}

func newWorld(t *testing.T, annotations, volumes string) *world {
	w := &world{t, roll.Facts{Salt: bytes.Repeat([]byte{7}, roll.SaltSize), Objects: map[marks.Name]*cluster.Object{}, Now: epoch}}
	w.mount(annotations, volumes)
	return w
}

func (w *world) mount(annotations, volumes string) {
	w.facts.Workload = clustertest.Holder(w.t, fmt.Sprintf(
		"kind: Deployment\nmetadata: {name: web, generation: 1, annotations: {%s}}\nspec: {template: {spec: {volumes: [%s]}}}", annotations, volumes))
}

func (w *world) set(name string, pairs ...string) {
	secret := clustertest.Secret(name, pairs...)
	secret.Written = w.facts.Now
	w.facts.Objects[secret.ID()] = secret
}

func (w *world) remove(name string) { delete(w.facts.Objects, clustertest.Secret(name).ID()) }

func (w *world) pass(period time.Duration) { w.facts.Now = w.facts.Now.Add(period) }

func (w *world) decide() roll.Decision { return roll.Decide(w.facts, roll.DefaultPolicy) }

func (w *world) store(baseline roll.Baseline) {
	var err error
	w.facts.Baseline, err = roll.ParseBaseline(baseline.Encode())
	clustertest.Must(w.t, err)
}

// expect syncs, and compares the cause of the roll, the reason for the wait, or "".
func (w *world) expect(want string) {
	w.t.Helper()
	d, got := w.decide(), ""
	if d.Note != nil {
		w.store(*d.Note)
	}
	if d.Due() {
		if wait := d.Check(roll.Surroundings{Missing: d.Prerequisites()}, roll.DefaultPolicy); wait != nil {
			got = string(wait.Reason)
		} else {
			got, w.facts.Workload.Workload.LiveHash = d.Cause(), d.LiveHash
			w.store(d.Rolled)
		}
	}
	if got != want {
		w.t.Fatalf("got %q, want %q", got, want)
	}
	if w.decide().Note != nil {
		w.t.Fatal("a second sync would write again")
	}
}

const (
	followDB   = "keyturn.dev/follow: db"
	followAll  = `keyturn.dev/follow: "*"`
	wholeDB    = "{secret: {secretName: db}}"
	optionalDB = "{secret: {secretName: db, optional: true}}"
	wholeTLS   = "{secret: {secretName: tls}}"
)

func keysOfDB(keys ...string) string {
	return "{secret: {secretName: db, items: [{key: " + strings.Join(keys, "}, {key: ") + "}]}}"
}

func TestOnlyReadKeysCount(t *testing.T) {
	w := newWorld(t, followDB, keysOfDB("a"))
	w.set("db", "a", "1", "b", "1")
	w.expect("")
	w.set("db", "a", "1", "b", "2", "c", "1")
	w.expect("")
	w.set("db", "a", "2")
	w.expect("secret/db changed (a)")
	w.expect("")
}

func TestAWholeSecretChangesWithItsSetOfKeys(t *testing.T) {
	w := newWorld(t, followDB, wholeDB)
	w.set("db", "a", "1")
	w.expect("")
	w.set("db", "a", "1", "b", "")
	w.expect("secret/db changed (b)")
	w.set("db", "b", "")
	w.expect("secret/db changed (a)")
}

func TestReadingOtherKeysIsNoChangeAndHidesNone(t *testing.T) {
	w := newWorld(t, followDB, keysOfDB("a"))
	w.set("db", "a", "1", "b", "1", "c", "1")
	w.expect("")
	for _, volumes := range []string{keysOfDB("a", "b"), wholeDB, keysOfDB("b")} {
		w.mount(followDB, volumes)
		w.expect("")
	}
	w.mount(followDB, wholeDB)
	w.set("db", "a", "1", "b", "2", "c", "1")
	w.expect("secret/db changed (b)")
}

func TestManyKeysShareOneDigest(t *testing.T) {
	many := func(count int, first string) (pairs []string) {
		for i := 1; i < count; i++ {
			pairs = append(pairs, fmt.Sprint("key", i), "value")
		}
		return append(pairs, "key0", first)
	}
	w := newWorld(t, followDB, wholeDB)
	w.set("db", many(64, "1")...)
	w.expect("")
	w.set("db", many(5000, "1")...)
	w.expect("secret/db changed")
	if size := len(w.facts.Baseline.Encode()); size > 400 {
		t.Errorf("the baseline takes %d bytes", size)
	}
	w.set("db", many(5000, "2")...)
	w.expect("secret/db changed")
	w.mount(followDB, keysOfDB("key0"))
	w.expect("")
	w.mount(followDB, wholeDB)
	w.expect("")
}

func TestComingAndGoing(t *testing.T) {
	for volumes, onArrival := range map[string]string{wholeDB: "", "": "", optionalDB: "secret/db appeared", optionalDB + "," + wholeDB: ""} {
		w := newWorld(t, followDB, volumes)
		w.expect("")
		w.set("db", "a", "1")
		w.expect(onArrival)
		for _, back := range []struct{ value, want string }{{"1", ""}, {"2", "secret/db changed (a)"}} {
			w.remove("db")
			w.expect("")
			w.set("db", "a", back.value)
			w.expect(back.want)
		}
	}
}

func TestPodsThatStartedWithoutAnOptionalSecretGetItBack(t *testing.T) {
	w := newWorld(t, followAll, optionalDB+","+wholeTLS)
	w.set("db", "a", "1")
	w.set("tls", "a", "1")
	w.expect("")
	w.remove("db")
	w.set("tls", "a", "2")
	w.expect("secret/tls changed (a)")
	w.set("db", "a", "1")
	w.expect("secret/db appeared")
}

func TestWhatIsFollowed(t *testing.T) {
	const volumes = wholeDB + ", {configMap: {name: db}}, {csi: {nodePublishSecretRef: {name: driver}}}"
	for annotations, want := range map[string]string{
		followAll:                                                  "[configmap/db secret/db] 0",
		followDB:                                                   "[secret/db] 0",
		followAll + ", keyturn.dev/ignore: db":                     "[configmap/db] 0",
		followDB + `, keyturn.dev/ignore: "*"`:                     "[] 0",
		`keyturn.dev/follow: "api,api,configmap/db"`:               "[configmap/db secret/api] 0",
		`keyturn.dev/follow: "db,secret/other/db"`:                 "[secret/db] 1",
		`keyturn.dev/follow: "db,..,A%2Fb,keyturn.deployment.web"`: "[secret/db] 3",
	} {
		readings, problems := roll.Followed(newWorld(t, annotations, volumes).facts.Workload)
		names := []string{}
		for _, reading := range readings {
			names = append(names, reading.ID.String())
		}
		if got := fmt.Sprint(names, len(problems)); got != want {
			t.Errorf("%s: got %s, want %s", annotations, got, want)
		}
	}
}

func TestLiveHashIsNewForEachRollAndTheSameOnARepeat(t *testing.T) {
	w := newWorld(t, followDB, wholeDB)
	w.set("db", "a", "0")
	w.expect("")
	seen := map[string]bool{}
	for _, value := range []string{"1", "0", "1", "0"} {
		w.set("db", "a", value)
		hash := w.decide().LiveHash
		w.pass(time.Hour)
		if again := w.decide().LiveHash; seen[hash] || again != hash {
			t.Fatalf("got %q and then %q, after %v", hash, again, seen)
		}
		seen[hash] = true
		w.expect("secret/db changed (a)")
		w.pass(time.Hour)
	}
}

func TestAnInterruptedRoll(t *testing.T) {
	for value, want := range map[string]string{"1": "", "2": "secret/db changed (a)", "0": "a change was undone during an interrupted roll"} {
		w := newWorld(t, followDB, wholeDB)
		w.set("db", "a", "0")
		w.expect("")
		w.set("db", "a", "1")
		w.facts.Workload.Workload.LiveHash = w.decide().LiveHash
		w.set("db", "a", value)
		w.expect(want)
		w.expect("")
		if w.facts.Baseline.Rolls != 1 {
			t.Errorf("%d rolls are recorded, want 1", w.facts.Baseline.Rolls)
		}
	}
}

func TestAChangeThatIsUndoneWhilePausedRollsNothing(t *testing.T) {
	w := newWorld(t, followDB+`, keyturn.dev/paused: "true"`, wholeDB)
	w.set("db", "a", "0")
	w.expect("")
	w.set("db", "a", "1")
	w.expect("Paused")
	w.set("db", "a", "0")
	w.mount(followDB, wholeDB)
	w.expect("")
}

func TestCertificates(t *testing.T) {
	ca := clustertest.NewCA(t, "ca")
	old, leaf := ca.Issue(t, "web"), ca.Issue(t, "web")
	const rolled, held = "secret/tls changed (tls.crt, tls.key)", "InvalidCertificate"
	for name, c := range map[string]struct{ certificate, key, want string }{
		"a renewal":            {leaf.Certificate, leaf.Key, rolled},
		"a chain":              {leaf.Certificate + ca.Certificate, leaf.Key, rolled},
		"an encrypted key":     {leaf.Certificate, strings.ReplaceAll(leaf.Key, "PRIVATE", "ENCRYPTED PRIVATE"), rolled},
		"another's key":        {leaf.Certificate, old.Key, held},
		"an empty key":         {leaf.Certificate, "", held},
		"an empty certificate": {"", leaf.Key, held},
		"the two swapped":      {leaf.Key, leaf.Certificate, held},
		"a chain cut short":    {leaf.Certificate + ca.Certificate[:200], leaf.Key, held},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, followAll, wholeTLS)
			w.set("tls", "tls.crt", old.Certificate, "tls.key", old.Key)
			w.expect("")
			w.set("tls", "tls.crt", c.certificate, "tls.key", c.key)
			w.expect(c.want)
		})
	}
}

func TestABadCertificateHoldsOnlyThoseItWouldBreak(t *testing.T) {
	w := newWorld(t, followAll, wholeDB+","+wholeTLS)
	w.set("db", "a", "0")
	w.set("tls", "tls.crt", "placeholder")
	w.expect("")
	w.set("db", "a", "1")
	if problems := w.decide().Problems; len(problems) != 1 || strings.Contains(problems[0].Message, "placeholder") {
		t.Errorf("got the problems %v", problems)
	}
	w.expect("secret/db changed (a)")

	client := newWorld(t, followAll, "{secret: {secretName: tls, items: [{key: ca.crt}]}}")
	client.set("tls", "ca.crt", "0")
	client.expect("")
	client.set("tls", "ca.crt", "1", "tls.crt", "broken")
	client.expect("secret/tls changed (ca.crt)")
}
