package render_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
)

func TestWhichSecretsAnotherRestarterCovers(t *testing.T) {
	const (
		env       = "containers: [{envFrom: [{secretRef: {name: db}}]}]"
		initEnv   = "initContainers: [{envFrom: [{secretRef: {name: db}}]}]"
		oneKey    = "containers: [{env: [{valueFrom: {secretKeyRef: {name: db, key: a}}}]}]"
		projected = "volumes: [{projected: {sources: [{secret: {name: db}}]}}]"

		auto      = `reloader.stakater.com/auto: "true"`
		search    = `reloader.stakater.com/search: "true"`
		wave      = `wave.pusher.com/update-on-config-change: "true"`
		infisical = `secrets.infisical.com/auto-reload: "true"`
		doppler   = `secrets.doppler.com/reload: "true"`
	)
	certificateWith := func(annotation string) string {
		return certificate("c", "secretName: db, secretTemplate: {annotations: {"+annotation+"}}")
	}
	vault := func(spec string) string {
		return resource("secrets.hashicorp.com/v1beta1", "VaultStaticSecret", "name: x", "spec: {"+spec+"}")
	}
	const target = "rolloutRestartTargets: [{kind: Deployment, name: web}], "
	oldInfisical := resource("secrets.infisical.com/v1alpha1", "InfisicalSecret", "name: x", "spec: {managedSecretReference: {secretName: db}}")
	newInfisical := resource("secrets.infisical.com/v1beta1", "InfisicalStaticSecret", "name: x", "spec: {targets: [{name: db, kind: Secret}]}")
	dopplerSecret := resource("secrets.doppler.com/v1alpha1", "DopplerSecret", "name: x", "spec: {managedSecret: {name: db}}")
	item := func(annotations string) string {
		return resource("onepassword.com/v1", "OnePasswordItem", "name: db, annotations: {"+annotations+"}", "spec: {}")
	}
	for name, c := range map[string]struct{ kind, own, onPods, podSpec, others, want string }{
		"auto":                    {own: auto, want: "Reloader"},
		"auto on the pods":        {onPods: auto, want: "Reloader"},
		"pods overruled":          {own: "secret.reloader.stakater.com/reload: other", onPods: auto},
		"pods not overruled":      {own: "configmap.reloader.stakater.com/reload: other", onPods: auto, want: "Reloader"},
		"a pattern":               {own: `secret.reloader.stakater.com/reload: "(, d.*"`, want: "Reloader"},
		"excluded":                {own: auto + `, secrets.exclude.reloader.stakater.com/reload: "a, db"`},
		"ignored":                 {own: auto, others: certificateWith(`reloader.stakater.com/ignore: "true"`)},
		"search":                  {own: search, others: certificateWith("")},
		"search with a match":     {own: search, others: certificateWith(`reloader.stakater.com/match: "true"`), want: "Reloader"},
		"Reloader and a Rollout":  {kind: "Rollout", own: auto},
		"Wave":                    {own: wave, podSpec: projected, want: "Wave"},
		"Wave on the pods":        {onPods: wave},
		"Wave, spelled otherwise": {own: strings.Replace(wave, "true", "True", 1)},
		"Wave and an init":        {own: wave, podSpec: initEnv + ", " + oneKey},
		"Wave sees all anyway":    {own: wave, podSpec: initEnv + ", " + env, want: "Wave"},
		"Wave's extras":           {own: wave + `, wave.pusher.com/extra-secrets: "a,apps/db"`, podSpec: initEnv, want: "Wave"},
		"Vault":                   {others: vault(target + "destination: {name: db}"), want: "Vault Secrets Operator"},
		"Vault's other Secret":    {others: vault(target + "destination: {name: other}")},
		"Vault's other workload":  {kind: "StatefulSet", others: vault(target + "destination: {name: db}")},
		"Vault without HMAC":      {others: vault(target + "hmacSecretData: false, destination: {name: db}")},
		"Vault and another":       {others: vault(target+"destination: {name: db}") + certificateWith("")},
		"Vault and a Rollout": {
			kind: "Rollout", others: vault("rolloutRestartTargets: [{kind: argo.Rollout, name: web}], destination: {name: db}"), want: "Vault Secrets Operator",
		},
		"Infisical":                 {own: infisical, others: oldInfisical, want: "Infisical"},
		"not Infisical's":           {own: infisical},
		"Infisical and an init":     {own: infisical, podSpec: initEnv, others: oldInfisical},
		"newer Infisical, an init":  {own: infisical, podSpec: initEnv, others: newInfisical, want: "Infisical"},
		"Infisical and projection":  {own: infisical, podSpec: projected, others: newInfisical},
		"Doppler":                   {own: doppler, others: dopplerSecret, want: "Doppler"},
		"Doppler and a StatefulSet": {kind: "StatefulSet", own: doppler, others: dopplerSecret},
		"1Password":                 {others: item(`operator.1password.io/auto-restart: "true"`), want: "1Password"},
		"1Password's item says no":  {own: `operator.1password.io/auto-restart: "true"`, others: item(`operator.1password.io/auto-restart: "false"`)},
	} {
		apiVersion := "apps/v1"
		if c.kind == "Rollout" {
			apiVersion = "argoproj.io/v1alpha1"
		}
		_, report := mustRun(t, inApps, c.others+resource(apiVersion, cmp.Or(c.kind, "Deployment"), "name: web, annotations: {"+c.own+"}",
			"spec: {template: {metadata: {annotations: {"+c.onPods+"}}, spec: {"+cmp.Or(c.podSpec, env)+"}}}"))
		if w := report.Workloads[0]; w.RestartedBy != c.want || slices.Contains(w.Follow, "secret/db") != (c.want == "") {
			t.Errorf("%s: got %s, want it restarted by %q or else followed", name, asJSON(t, w), c.want)
		}
	}
}
