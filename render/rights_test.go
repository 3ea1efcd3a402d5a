package render_test

import (
	"strings"
	"testing"
)

const rbac = "rbac.authorization.k8s.io/v1"

// role returns a role with a rule on Secrets for each of the given fields.
func role(kind, metadata string, rules ...string) string {
	return resource(rbac, kind, metadata, `rules: [{apiGroups: [""], resources: [secrets], `+strings.Join(rules, `}, {apiGroups: [""], resources: [secrets], `)+"}]")
}

func TestToDeleteAndCreateIsToWrite(t *testing.T) {
	const deletes, creates = "verbs: [delete], resourceNames: [db]", "verbs: [create]"
	for name, c := range map[string]struct{ roles, reason string }{
		"in one role":           {role("Role", "name: a", deletes, creates), "writable"},
		"in two":                {role("Role", "name: a", deletes) + role("ClusterRole", "name: b", creates), "writable"},
		"only to delete":        {role("Role", "name: a", deletes), ""},
		"only to create":        {role("Role", "name: a", creates), ""},
		"to create elsewhere":   {role("Role", "name: a", deletes) + role("Role", "name: b, namespace: other", creates), ""},
		"to delete another one": {role("Role", "name: a", "verbs: [delete], resourceNames: [other]", creates), ""},
	} {
		if s, _, _ := fateOfDB(t, readDB+c.roles); s.Reason != c.reason {
			t.Errorf("%s: got %s", name, asJSON(t, s))
		}
	}
}

func TestWhoeverMayWriteAnySecretIsNamed(t *testing.T) {
	job := func(metadata string) string {
		return resource("batch/v1", "Job", metadata, "spec: {template: {spec: {serviceAccountName: tool}}}")
	}
	binding := func(kind, metadata, subject string) string {
		return resource(rbac, kind, metadata, "roleRef: {kind: ClusterRole, name: w}, subjects: [{kind: ServiceAccount, "+subject+"}]")
	}
	patches, local := role("ClusterRole", "name: w", "verbs: [patch]"), binding("RoleBinding", "name: b", "name: tool")
	const foreign = "name: tool, namespace: ops"
	for name, c := range map[string]struct{ more, want string }{
		"a reader":                 {patches + binding("RoleBinding", "name: b", "name: default"), "Deployment/web"},
		"no reader":                {patches + local + job("name: a") + job("name: b"), "Job/a Job/b"},
		"by deleting and creating": {role("ClusterRole", "name: w", "verbs: [create, delete]") + local + job("name: a"), "Job/a"},
		"in every namespace":       {patches + binding("ClusterRoleBinding", "name: b", foreign) + job("name: a, namespace: ops"), "Job/a"},
		"from another namespace":   {patches + binding("RoleBinding", "name: b", foreign) + job("name: a, namespace: ops"), "Job/a"},
		"only in its own":          {patches + binding("RoleBinding", "name: b, namespace: ops", foreign) + job("name: a, namespace: ops"), ""},
		"a namesake account":       {patches + local + job("name: a, namespace: ops"), ""},
		"only reading":             {role("ClusterRole", "name: w", "verbs: [get]") + local + job("name: a"), ""},
	} {
		s, _, warnings := fateOfDB(t, readDB+c.more)
		var named []string
		for _, note := range s.Notes {
			writer, _, _ := strings.Cut(strings.TrimPrefix(note, "ClusterRole/w lets "), " rewrite any Secret;")
			named = append(named, writer)
		}
		if s.Copy == "" || strings.Join(named, " ") != c.want || len(warnings) > 0 {
			t.Errorf("%s: got %s, warnings %q", name, asJSON(t, s), warnings)
		}
	}
}
