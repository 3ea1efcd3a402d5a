package diff

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/render"
)

var inApps = render.Config{Namespace: "apps", NoHashKey: new(true)}

func filtered(t *testing.T, text string, key ...byte) string {
	t.Helper()
	output, _, err := render.Run(render.Options{Config: inApps, HashKey: key}, render.Input{Data: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return string(output)
}

func compare(t *testing.T, before, after string, adopt bool) *Result {
	t.Helper()
	var streams [2]*stream.Stream
	for i, text := range []string{before, after} {
		var err error
		if streams[i], err = stream.Read(stream.Input{Data: []byte(text)}); err != nil {
			t.Fatal(err)
		}
	}
	r, err := Compare(streams[0], streams[1], Options{Options: plan.Options{Config: inApps}, Adopt: adopt})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// lines flattens a result.
func lines(r *Result) []string {
	var out []string
	for _, roll := range r.Rolls {
		line := roll.Workload
		for _, c := range roll.Causes {
			line += fmt.Sprintf(" %s:%s%v", c.Secret, c.Reason, c.Keys)
		}
		if len(roll.Fields) > 0 {
			line += fmt.Sprint(" ", len(roll.Fields), " fields")
		}
		if roll.Only != "" {
			line += " only " + string(roll.Only)
		}
		out = append(out, line)
	}
	for _, u := range r.Unrolled {
		out = append(out, fmt.Sprintf("unrolled %s:%s%v stale%v followers%v", u.Secret, u.Reason, u.Keys, u.Workloads, u.Followers))
	}
	for _, h := range r.Hazards {
		out = append(out, h.Workload+" "+strings.Join(strings.Fields(h.Message)[:2], " "))
	}
	for _, n := range r.Created {
		out = append(out, "created "+n.Workload)
	}
	for _, n := range r.Removed {
		out = append(out, "removed "+n.Workload)
	}
	return out
}

func secretDocument(annotations, values string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {%s}}, stringData: {%s}}\n", annotations, values)
}

func workloadDocument(kind, name, annotations, volumes string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: %s, metadata: {name: %s, annotations: {%s}}, spec: {template: {spec: {hostname: %[2]s-1, volumes: [%[4]s]}}}}\n",
		kind, name, annotations, volumes)
}

var (
	app = secretDocument("", "password: one, user: app") +
		workloadDocument("Deployment", "web", "", "{secret: {secretName: db, items: [{key: password}]}}") +
		workloadDocument("Deployment", "api", "", "{secret: {secretName: db}}") +
		workloadDocument("Deployment", "idle", "", "")
	issued = "---\n{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: c}, spec: {secretName: certs, dnsNames: [a]}}\n" +
		workloadDocument("StatefulSet", "store", "", "{secret: {secretName: certs}}")
)

func change(text, from, to string) string {
	if !strings.Contains(text, from) {
		panic("no " + from)
	}
	return strings.Replace(text, from, to, 1)
}

// TestChanges runs each case raw, half filtered and filtered: the answer is the same.
func TestChanges(t *testing.T) {
	reader := workloadDocument("Deployment", "web", "", "{secret: {secretName: db}}")
	leftAlone := func(annotations, value string) string {
		return secretDocument(annotations, "k: '"+value+"'") + reader
	}
	settings := func(value string) string {
		return issued + "---\n{apiVersion: keyturn.dev/v1, kind: Config, tls: {settings: {auth: " + value + "}}}\n"
	}
	ignoring := app + workloadDocument("DaemonSet", "agent", "keyturn.dev/ignore: db", "{secret: {secretName: db}}")
	plaintext := change(issued, "{secret: {secretName: certs}}", "") + app
	for name, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"nothing":           {app + issued, issued + app, nil},
		"respelled":         {app, change(change(app, "password: one, user: app", `user: "app", password: one`), "hostname: idle-1", "hostname: 'idle-1', tolerations: null"), nil},
		"a key":             {app, change(app, "one", "two"), []string{"Deployment/api db:content[password]", "Deployment/web db:content[password]"}},
		"an other key":      {app, change(app, "user: app", "login: app"), []string{"Deployment/api db:content[login user]", "Deployment/web db:unread-keys[login user] only unread-keys"}},
		"the type":          {app, change(app, "stringData", "type: a/b, stringData"), []string{"Deployment/api db:type[]", "Deployment/web db:type[]"}},
		"an empty selector": {app, change(app, "idle-1", "idle-1, affinity: {podAffinity: {}}"), []string{"Deployment/idle 1 fields"}},
		"what the server drops": {change(app, "idle-1", "idle-1, resources: {limits: {cpu: 1, memory: 1024Mi}}"),
			change(app, "idle-1", `idle-1, securityContext: {}, resources: {requests: {}, limits: {cpu: "1000m", memory: 1Gi}}`), nil},
		"a comma in a value": {change(app, "user: app", "user: a,tail"), app,
			[]string{"Deployment/api db:content[(a malformed key) user]", "Deployment/web db:unread-keys[(a malformed key) user] only unread-keys"}},
		"gaining TLS from outside": {plaintext, change(plaintext, "volumes: []", "volumes: [{secret: {secretName: store-tls}}]"),
			[]string{"StatefulSet/store 1 fields", "StatefulSet/store gains its"}},
		"gaining TLS by its keys": {plaintext, change(plaintext, "volumes: []", "volumes: [{secret: {secretName: x, items: [{key: tls.crt}]}}]"),
			[]string{"StatefulSet/store 2 fields", "StatefulSet/store gains its"}},
		"gaining a password": {plaintext, change(plaintext, "volumes: []", "volumes: [{secret: {secretName: concert}}]"), []string{"StatefulSet/store 1 fields"}},
		"the template":       {app, change(app, "idle-1", "idle-2"), []string{"Deployment/idle 1 fields"}},
		"one more read": {app, change(app, "{secretName: db}}", "{secretName: db}}, {secret: {secretName: db}}"),
			[]string{"Deployment/api 1 fields"}},
		"opting out": {app + issued, change(app, "annotations: {}", `annotations: {keyturn.dev/pin: "false"}`) + issued,
			[]string{"Deployment/api db:removal[]", "Deployment/web db:removal[]"}},
		"a Certificate":  {issued, change(issued, "[a]", "[a, b]"), []string{"StatefulSet/store certs:certificate[]"}},
		"a TLS setting":  {settings("a"), settings("b"), []string{"StatefulSet/store certs:rehashed[]"}},
		"gaining TLS":    {plaintext, issued + app, []string{"StatefulSet/store 1 fields", "StatefulSet/store gains its"}},
		"losing TLS":     {issued + app, plaintext, []string{"StatefulSet/store 1 fields", "StatefulSet/store loses its"}},
		"only trusting":  {plaintext, change(issued, "certs}}", "certs, items: [{key: ca.crt}]}}") + app, []string{"StatefulSet/store 2 fields"}},
		"OnDelete":       {issued, change(change(issued, "[a]", "[b]"), "spec: {template", "spec: {updateStrategy: {type: OnDelete}, template"), []string{"StatefulSet/store certs:certificate[]", "StatefulSet/store updates OnDelete,"}},
		"ciphertext":     {leftAlone("", "ENC[AES256_GCM,a]"), leftAlone("", "ENC[AES256_GCM,b]"), []string{"Deployment/web db:content[k]"}},
		"opted out":      {leftAlone(`keyturn.dev/pin: "false"`, "a"), leftAlone(`keyturn.dev/pin: "false"`, "b"), []string{"unrolled db:opted-out[k] stale[Deployment/web] followers[]"}},
		"a hook":         {leftAlone("helm.sh/hook: pre-install", "a"), leftAlone("helm.sh/hook: pre-install", "b"), []string{"unrolled db:hook[k] stale[] followers[Deployment/web]"}},
		"no reader":      {secretDocument("", "k: a"), secretDocument("", "k: b"), []string{"unrolled db:no-reader[k] stale[] followers[]"}},
		"another reader": {app, change(app, "name: idle", "name: busy"), []string{"created Deployment/busy", "removed Deployment/idle"}},
		"ignored": {ignoring, change(ignoring, "one", "two"),
			[]string{"Deployment/api db:content[password]", "Deployment/web db:content[password]", "unrolled db:ignored[password] stale[DaemonSet/agent] followers[]"}},
	} {
		t.Run(name, func(t *testing.T) {
			for i, pair := range [][2]string{{c.before, c.after}, {filtered(t, c.before), c.after}, {filtered(t, c.before), filtered(t, c.after)}} {
				if diff := cmp.Diff(c.want, lines(compare(t, pair[0], pair[1], false))); diff != "" {
					t.Errorf("with %d sides filtered (-want +got):\n%s", i, diff)
				}
			}
		})
	}
}

func TestChangesOfKeyturnItself(t *testing.T) {
	adoption := []string{"Deployment/api db:adoption[] only adoption", "Deployment/web db:adoption[] only adoption", "StatefulSet/store certs:adoption[] only adoption"}
	for name, c := range map[string]struct {
		got  *Result
		want []string
	}{
		"adoption":         {compare(t, app+issued, filtered(t, app+issued), false), adoption},
		"adoption by flag": {compare(t, app+issued, app+issued, true), adoption},
		"adoption with a change": {compare(t, app, filtered(t, change(app, "user: app", "user: new")), false),
			[]string{"Deployment/api db:content[user]", "Deployment/web db:adoption[user] only adoption"}},
		"only follow shows that OLD is filtered": {compare(t, filtered(t, workloadDocument("StatefulSet", "store", "", "{secret: {secretName: certs}}")), issued, false),
			[]string{"StatefulSet/store certs:certificate[]"}},
		"a new hash key": {compare(t, filtered(t, app+issued), filtered(t, app+issued, 'k'), false),
			[]string{"Deployment/api db:rehashed[]", "Deployment/web db:rehashed[]", "StatefulSet/store certs:rehashed[]"}},
		"an overlay changed the source alone": {compare(t, filtered(t, app), change(filtered(t, app), "password: one", "password: two"), false),
			[]string{"unrolled db:not-refiltered[password] stale[Deployment/api Deployment/web] followers[]"}},
	} {
		if diff := cmp.Diff(c.want, lines(c.got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
