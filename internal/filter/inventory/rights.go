package inventory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

const (
	rbacGroup      = "rbac.authorization.k8s.io"
	serviceAccount = "ServiceAccount"
	// anyAccount stands for every ServiceAccount of a group.
	anyAccount = ""
)

// rights is what the stream's roles and ServiceAccounts say about Secrets.
type rights struct {
	// byName has the roles that may write an object, by its resourceName.
	byName map[marks.Name][]grant
	// anyConfigMap has the roles that may write every ConfigMap, by the name of
	// a ServiceAccount that is bound to them.
	anyConfigMap map[string][]grant
	// restricting has the namespaces of the ServiceAccounts that enforce their
	// list of mountable Secrets, by name.
	restricting map[string][]string
}

// grant is a role's right in a namespace, which is "" for all or an unknown one.
type grant struct {
	role, namespace, accountNamespace string
}

// Restricter returns the name of a reader's ServiceAccount that admits only the
// Secrets which it lists, or "".
func (inv *Inventory) Restricter(s *Secret) string {
	restricting := inv.findRights().restricting
	if s.Kind != refs.Secret || len(restricting) == 0 {
		return ""
	}
	for _, r := range s.Reads {
		if account := inv.accountOf(r); anyMaybeSame(restricting[account], s.Namespace) {
			return account
		}
	}
	return ""
}

// Writer returns the title of a role that lets something in the cluster write
// the Secret, or "".
func (inv *Inventory) Writer(s *Secret) string {
	r := inv.findRights()
	grants := r.byName[s.Local()]
	if s.Kind == refs.ConfigMap && len(r.anyConfigMap) > 0 {
		grants = slices.Concat(grants, r.anyConfigMap[anyAccount])
		for _, read := range s.Reads {
			grants = append(grants, r.anyConfigMap[inv.accountOf(read)]...)
		}
	}
	for _, g := range grants {
		if MaybeSame(g.namespace, s.Namespace) && MaybeSame(g.accountNamespace, s.Namespace) {
			return g.role
		}
	}
	return ""
}

func (inv *Inventory) accountOf(r *Read) string {
	if r.Pod == nil {
		return anyAccount
	}
	spec := r.Pod.Get("spec")
	name := cmp.Or(spec.Get("serviceAccountName").Text(), spec.Get("serviceAccount").Text(), "default")
	return inv.renamed.current(serviceAccount, name, r.Workload.Object)
}

func (inv *Inventory) findRights() *rights {
	if inv.rights != nil {
		return inv.rights
	}
	inv.rights = &rights{byName: map[marks.Name][]grant{}, anyConfigMap: map[string][]grant{}, restricting: map[string][]string{}}
	// The namespaces of the roles that may write every ConfigMap, by title.
	broad := map[string][]string{"ClusterRole/cluster-admin": {""}, "ClusterRole/admin": {""}, "ClusterRole/edit": {""}}
	var bindings []*stream.Object
	for _, o := range inv.Objects {
		switch o.GroupKind {
		case refs.GroupKind{Kind: serviceAccount}:
			if on, _ := strconv.ParseBool(o.Annotation("kubernetes.io/enforce-mountable-secrets")); on {
				inv.rights.restricting[o.Name] = append(inv.rights.restricting[o.Name], inv.NamespaceOf(o))
			}
		case refs.GroupKind{Group: rbacGroup, Kind: "Role"}, refs.GroupKind{Group: rbacGroup, Kind: "ClusterRole"}:
			inv.readRole(o, broad)
		case refs.GroupKind{Group: rbacGroup, Kind: "RoleBinding"}, refs.GroupKind{Group: rbacGroup, Kind: "ClusterRoleBinding"}:
			bindings = append(bindings, o)
		}
	}
	for _, o := range bindings {
		inv.readBinding(o, broad)
	}
	return inv.rights
}

// scopeOf returns the namespace where a role or a binding counts, "" for all.
func (inv *Inventory) scopeOf(o *stream.Object) string {
	if strings.HasPrefix(o.Kind, "Cluster") {
		return ""
	}
	return inv.NamespaceOf(o)
}

func (inv *Inventory) readRole(role *stream.Object, broad map[string][]string) {
	for _, rule := range role.Get("rules").Items() {
		if !covers(rule.Get("verbs"), "update", "patch") || !covers(rule.Get("apiGroups"), "") {
			continue
		}
		names := rule.Get("resourceNames").Items()
		for _, kind := range []refs.Kind{refs.Secret, refs.ConfigMap} {
			if !covers(rule.Get("resources"), strings.ToLower(string(kind))+"s") {
				continue
			}
			for _, name := range names {
				for _, name := range inv.renamed.possible(string(kind), name.Text()) {
					key := marks.Name{Kind: kind, Name: name}
					inv.rights.byName[key] = append(inv.rights.byName[key], grant{role: role.Title(), namespace: inv.scopeOf(role)})
				}
			}
			if kind == refs.ConfigMap && len(names) == 0 {
				for _, name := range append(listIn(role, previousNames), role.Name) {
					broad[role.Kind+"/"+name] = append(broad[role.Kind+"/"+name], inv.scopeOf(role))
				}
			}
		}
	}
}

func (inv *Inventory) readBinding(binding *stream.Object, broad map[string][]string) {
	role := binding.Get("roleRef", "kind").Text() + "/" + binding.Get("roleRef", "name").Text()
	if !anyMaybeSame(broad[role], inv.scopeOf(binding)) {
		return
	}
	for _, subject := range binding.Get("subjects").Items() {
		g := grant{role: role, namespace: inv.scopeOf(binding)}
		kind, name := subject.Get("kind").Text(), subject.Get("name").Text()
		accounts := []string{anyAccount}
		if namespace, isAccounts := strings.CutPrefix(name, "system:serviceaccounts"); kind == "Group" && isAccounts {
			g.accountNamespace = strings.TrimPrefix(namespace, ":")
		} else if kind == serviceAccount {
			accounts = inv.renamed.possible(serviceAccount, name)
			if !inv.Function { // kustomize may yet change it
				g.accountNamespace = subject.Get("namespace").Text()
			}
		} else {
			continue
		}
		for _, account := range accounts {
			inv.rights.anyConfigMap[account] = append(inv.rights.anyConfigMap[account], g)
		}
	}
}

// covers reports whether a rule's list has "*" or one of the values.
func covers(list *stream.Field, values ...string) bool {
	return slices.ContainsFunc(list.Items(), func(item *stream.Field) bool {
		return item.Text() == "*" || slices.Contains(values, item.Text())
	})
}
