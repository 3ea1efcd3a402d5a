package render_test

import (
	"errors"
	"strings"
	"testing"

	"keyturn.dev/keyturn/render"
)

func TestAHashOfASecretNeedsAKeyOrItsRefusal(t *testing.T) {
	db := secret("db", "stringData: {password: hunter2}") + mounting("db")
	withConfigMaps := render.Config{ConfigMaps: new(true)}
	for name, c := range map[string]struct {
		opts  render.Options
		input string
		needs bool
	}{
		"a copy":          {render.Options{}, db, true},
		"an empty key":    {render.Options{HashKey: []byte{}}, db, true},
		"a content hash":  {render.Options{HelmVersion: "3.19.0"}, db, true},
		"a TLS hash":      {render.Options{}, withValue("annotations: {kustomize.toolkit.fluxcd.io/ssa: merge}", "tls.crt", "hunter2"), true},
		"declined, below": {render.Options{Config: render.Config{NoHashKey: new(false)}}, db + configDocument("noHashKey: true"), true},

		"a key":                {render.Options{HashKey: []byte("pepper")}, db, false},
		"declined":             {render.Options{Config: render.Config{NoHashKey: new(true)}}, db, false},
		"declined in a Config": {render.Options{}, db + configDocument("noHashKey: true"), false},
		"nothing to hash":      {render.Options{}, mounting("db"), false},
		"a Secret left alone":  {render.Options{Config: render.Config{Exclude: []string{"db"}}}, db, false},
		"a ConfigMap":          {render.Options{Config: withConfigMaps}, mapWithMarks(""), false},
		"a stamped ConfigMap":  {render.Options{Config: withConfigMaps, HelmVersion: "3.19.0"}, mapWithMarks(""), false},
		"ciphertext":           {render.Options{}, secret("db", "data: {k: 'ENC[AES256_GCM,data:a]'}\nsops: {}") + mounting("db"), false},
		"a Certificate's spec": {render.Options{}, webService + mounting("demo.tls") + withTLS(""), false},
	} {
		output, _, err := render.Run(c.opts, render.Input{Data: []byte(c.input)})
		if errors.Is(err, render.ErrNoHashKey) != c.needs || (output == nil) != c.needs {
			t.Errorf("%s: got %v, and %d bytes", name, err, len(output))
		}
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: the error shows the value", name)
		}
	}
}

// Whoever can edit a chart must not be able to switch the key off.
func TestAKeyCountsThoughItIsDeclined(t *testing.T) {
	input := secret("db", "stringData: {password: hunter2}") + mounting("db") + configDocument("noHashKey: true")
	if _, report := mustRun(t, render.Options{HashKey: []byte("pepper")}, input); report.Secrets[0].Copy != "db-6445e74998" {
		t.Errorf("got %s", asJSON(t, report.Secrets))
	}
}
