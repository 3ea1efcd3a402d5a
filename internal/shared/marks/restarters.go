package marks

import (
	"regexp"
	"slices"
	"strconv"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// restarters are the annotations that ask another controller to restart a workload.
var restarters = []struct {
	annotation, controller string
	// only is the one kind that it covers, if it does not cover both.
	only refs.Kind
	// lists means that its value is patterns for names, and not "true".
	lists bool
}{
	{annotation: "reloader.stakater.com/auto", controller: "Reloader"},
	{annotation: "reloader.stakater.com/search", controller: "Reloader"},
	{annotation: "secret.reloader.stakater.com/auto", controller: "Reloader", only: refs.Secret},
	{annotation: "configmap.reloader.stakater.com/auto", controller: "Reloader", only: refs.ConfigMap},
	{annotation: "secret.reloader.stakater.com/reload", controller: "Reloader", only: refs.Secret, lists: true},
	{annotation: "configmap.reloader.stakater.com/reload", controller: "Reloader", only: refs.ConfigMap, lists: true},
	{annotation: "wave.pusher.com/update-on-config-change", controller: "Wave"},
	{annotation: "secrets.infisical.com/auto-reload", controller: "Infisical"},
}

// Restarter names the other controller that a workload's annotations ask to
// restart it when name changes, or returns "".
func Restarter(annotation func(key string) string, name Name) string {
	matches := func(pattern string) bool {
		matched, _ := regexp.MatchString("^"+pattern+"$", name.Name)
		return matched
	}
	for _, r := range restarters {
		value := annotation(r.annotation)
		if value == "" || (r.only != "" && r.only != name.Kind) {
			continue
		}
		if on, _ := strconv.ParseBool(value); (on && !r.lists) || (r.lists && slices.ContainsFunc(entries(value), matches)) {
			return r.controller
		}
	}
	return ""
}
