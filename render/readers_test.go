package render_test

import (
	"encoding/asn1"
	"encoding/pem"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const readsDB = "template: {metadata: {}, spec: {containers: [{envFrom: [{secretRef: {name: db}}]}]}}"

func TestExplainIsTrueForEachReader(t *testing.T) {
	s, _, _ := fateOfDB(t, mounting("db")+
		resource("external-secrets.io/v1", "ExternalSecret", "name: db", "spec: {}")+
		resource("argoproj.io/v1alpha1", "Rollout", "name: canary", "spec: {"+readsDB+"}")+
		resource("apps.kruise.io/v1alpha1", "CloneSet", "name: clones", "spec: {"+readsDB+"}")+
		resource("apps/v1", "DaemonSet", `name: agent, annotations: {reloader.stakater.com/auto: "true"}`, "spec: {"+readsDB+"}")+
		resource("batch/v1", "CronJob", "name: nightly", "spec: {jobTemplate: {spec: {"+readsDB+"}}}")+
		resource("batch/v1", "Job", "name: migrate", "spec: {"+readsDB+"}"))
	want := []string{
		"ExternalSecret/db makes a controller write it; run keyturn-controller to roll Deployment/web, Rollout/canary when it changes",
		"keyturn-controller cannot roll CloneSet/clones, so nothing does when this changes in the cluster",
		"Reloader restarts DaemonSet/agent when this changes, so keyturn-controller does not",
		"the next run of CronJob/nightly reads the new value",
		"Job/migrate",
	}
	if diff := cmp.Diff(want, slices.Concat([]string{s.Explanation}, s.Notes, s.OtherReaders)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestNotesOnAPinnedSecret(t *testing.T) {
	db := secret("db", "stringData: {a: b}")
	for input, want := range map[string]string{
		db + mounting("db"): "",
		db + annotated(mounting("db"), "secrets.exclude.reloader.stakater.com/reload: db"): "keyturn rolls Deployment/web although secrets.exclude.reloader.stakater.com/reload tells Reloader not to; to prevent that, add secret/db to the workload's keyturn.dev/ignore",
		db + annotated(mounting("db"), "secrets.exclude.reloader.stakater.com/reload: x"):  "",
		annotated(db, `reloader.stakater.com/ignore: "true"`) + mounting("db"):             "although reloader.stakater.com/ignore tells Reloader not to",
		db + annotated(mounting("db"), "keyturn.dev/follow: secret/db"):                    "a change rolls Deployment/web once, through the copy",
	} {
		s, _, warnings := fateOfDB(t, input)
		if got := strings.Join(s.Notes, "\n"); s.Copy == "" || len(warnings) > 0 || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %s and the warnings %q, want the note %q", asJSON(t, s), warnings, want)
		}
	}
}

func TestADummyCertificateIsLeftToAReaderThatMayRewriteIt(t *testing.T) {
	der, err := asn1.Marshal(struct {
		Body, Algorithm []int
		Signature       asn1.BitString
	}{})
	if err != nil {
		t.Fatal(err)
	}
	inPEM := func(content []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: content}))
	}
	rights := func(verb, subject string) string {
		const rbac = "rbac.authorization.k8s.io/v1"
		return resource(rbac, "ClusterRole", "name: op", `rules: [{apiGroups: [""], resources: [secrets], verbs: [`+verb+`]}]`) +
			resource(rbac, "ClusterRoleBinding", "name: op", "roleRef: {kind: ClusterRole, name: op}, subjects: [{kind: ServiceAccount, "+subject+"}]")
	}
	mayWrite := rights("patch", "name: default, namespace: apps")
	const mayRewrite = "ClusterRole/op lets Deployment/web rewrite"
	for name, c := range map[string]struct{ input, reason, says string }{
		"text":              {withValue("", "tls.crt", "placeholder") + mayWrite, "writable", mayRewrite},
		"text in PEM":       {withValue("", "tls.crt", inPEM([]byte("placeholder"))) + mayWrite, "writable", mayRewrite},
		"real":              {withValue("", "tls.crt", "subject=a\n"+inPEM(der)) + mayWrite, "", mayRewrite},
		"real in DER":       {withValue("", "tls.crt", string(der)) + mayWrite, "", mayRewrite},
		"a password":        {withValue("", "password", "placeholder") + mayWrite, "", mayRewrite},
		"it may only read":  {withValue("", "tls.crt", "placeholder") + rights("get", "name: default, namespace: apps"), "", ""},
		"another account":   {withValue("", "tls.crt", "placeholder") + rights("patch", "name: other, namespace: apps"), "", ""},
		"another namespace": {withValue("", "tls.crt", "placeholder") + rights("patch", "name: default, namespace: b"), "", ""},
	} {
		s, _, _ := fateOfDB(t, c.input)
		if got := s.Explanation + strings.Join(s.Notes, ""); s.Reason != c.reason || !strings.Contains(got, c.says) || (got == "") != (c.says == "") {
			t.Errorf("%s: got %s", name, asJSON(t, s))
		}
	}
}

func TestAnUnknownKindIsStampedOnlyWhereItsTemplateHasMetadata(t *testing.T) {
	bare := strings.Replace(readsDB, "metadata: {}, ", "", 1)
	for _, c := range []struct {
		apiVersion, template, config string
		stamped                      bool
	}{
		{"example.com/v1", bare, "", false},
		{"example.com/v1", readsDB, "", true},
		{"example.com/v1", bare, "workloads: [{group: example.com, kind: Service, path: spec.template}]", true},
		{"serving.knative.dev/v1", bare, "", true},
	} {
		output, _ := mustRun(t, inApps, secret("db", "stringData: {ca.crt: a}")+resource(c.apiVersion, "Service", "name: x", "spec: {"+c.template+"}")+configDocument(c.config))
		template := asJSON(t, readObjects(t, []byte(output))[2].Object["spec"])
		if strings.Contains(template, "metadata") != c.stamped || strings.Contains(template, "tls-hash") != c.stamped || !strings.Contains(template, `"db-`) {
			t.Errorf("%+v: got %s", c, template)
		}
	}
}

func TestAWorkloadThatUpdatesInPlaceOnlyIsLeftAlone(t *testing.T) {
	for strategy, isLeft := range map[string]bool{
		"{type: InPlaceOnly}":                                   true,
		"{rollingUpdate: {podUpdatePolicy: InPlaceOnly}}":       true,
		"{rollingUpdate: {podUpdatePolicy: InPlaceIfPossible}}": false,
	} {
		input := secret("db", "stringData: {ca.crt: a}") + resource("apps.kruise.io/v1beta1", "CloneSet", "name: x", "spec: {updateStrategy: "+strategy+", "+readsDB+"}")
		output, report := mustRun(t, inApps, input)
		if why := report.Secrets[0].Explanation; (output == input) != isLeft || strings.HasPrefix(why, "CloneSet/x updates InPlaceOnly") != isLeft {
			t.Errorf("%s: %q, and:\n%s", strategy, why, output)
		}
	}
}
