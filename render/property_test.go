package render_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keyturn.dev/keyturn/internal/testkit"
	"keyturn.dev/keyturn/render"
)

// TestChainNamesNeverCollide builds releases and leaves from the words most likely
// to run together, and checks that each name in the output has one owner.
func TestChainNamesNeverCollide(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"foo", "ca", "tls", "cert", "selfsigned"}
	name := func(separators string) string {
		text := words[random.IntN(len(words))]
		for range random.IntN(3) {
			text += string(separators[random.IntN(len(separators))]) + words[random.IntN(len(words))]
		}
		return text
	}
	owners, refused := map[string]string{}, 0
	for range 1000 {
		release, leaf := name("-."), name("--.")
		tls := render.TLS{Enabled: new(true), Certificates: []render.Certificate{{Name: leaf}}}
		_, report, err := render.Run(render.Options{Config: render.Config{Release: release, TLS: tls}}, render.Input{Data: []byte(webService)})
		if isUnfit := strings.Contains(leaf, ".") || slices.Contains([]string{"ca", "ca-tls", "ca-cert", "selfsigned"}, leaf); isUnfit != (err != nil) {
			t.Fatalf("release %s, leaf %s: %v", release, leaf, err)
		} else if isUnfit {
			refused++
			continue
		}
		ca, issued := report.Producers[0], report.Producers[1]
		for object, role := range map[string]string{
			ca.Issuer: "root", ca.Producer: "CA", ca.Secret: "CA", issued.Issuer: "CA", "Secret/" + release + ".ca-cert": "published",
			issued.Producer: "leaf " + leaf, issued.Secret: "leaf " + leaf,
		} {
			owner := release + " " + role
			if other, taken := owners[object]; taken && other != owner {
				t.Fatalf("%s belongs to %s and to %s", object, other, owner)
			}
			owners[object] = owner
		}
	}
	if refused == 0 || len(owners) < 1000 {
		t.Errorf("the run was too narrow: %d refusals, %d names", refused, len(owners))
	}
}

// TestRandomStreams joins golden inputs at random, so that their Secrets, producers
// and readers meet in ways that no case lists.
func TestRandomStreams(t *testing.T) {
	var documents []string
	for _, group := range []string{"reasons", "producers", "references", "workloads", "follow"} {
		files, _ := filepath.Glob(filepath.Join(goldenDir, group, "*", "input.yaml"))
		for _, file := range files {
			text := testkit.Read(t, file)
			// The judge takes every copy for this run's, and a large value only slows it.
			if !strings.Contains(text, "keyturn.dev/pinned") && len(text) < 4000 {
				documents = append(documents, strings.Split(text, "---\n")...)
			}
		}
	}
	pinned := 0
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		input := secret("db", "stringData: {password: hunter2}")
		for range 1 + random.IntN(6) {
			input += "---\n" + documents[random.IntN(len(documents))]
		}
		opts := render.Options{Config: render.Config{Namespace: []string{"", "apps"}[random.IntN(2)], ConfigMaps: new(random.IntN(2) == 0)}}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			output, _ := mustRun(t, opts, input)
			checkMeaning(t, []byte(input), []byte(output), opts.Config.Namespace, nil)
			checkSecondPass(t, opts, output)
			pinned += min(strings.Count(output, "keyturn.dev/pinned"), 1)
		})
	}
	if pinned < 50 {
		t.Errorf("only %d streams had anything pinned", pinned)
	}
}
