package marks

import "strconv"

// restarters are the annotations that ask another controller to restart a
// workload. A switch must be true; any other one lists names.
var restarters = []struct {
	annotation, controller string
	isSwitch               bool
}{
	{"reloader.stakater.com/auto", "Reloader", true},
	{"reloader.stakater.com/search", "Reloader", true},
	{"secret.reloader.stakater.com/auto", "Reloader", true},
	{"configmap.reloader.stakater.com/auto", "Reloader", true},
	{"secret.reloader.stakater.com/reload", "Reloader", false},
	{"configmap.reloader.stakater.com/reload", "Reloader", false},
	{"wave.pusher.com/update-on-config-change", "Wave", true},
	{"secrets.infisical.com/auto-reload", "Infisical", true},
}

// Restarter names the other controller that a workload's annotations ask to
// restart it, or returns "".
func Restarter(annotation func(key string) string) string {
	for _, r := range restarters {
		value := annotation(r.annotation)
		if value == "" {
			continue
		}
		if on, _ := strconv.ParseBool(value); on || !r.isSwitch {
			return r.controller
		}
	}
	return ""
}
