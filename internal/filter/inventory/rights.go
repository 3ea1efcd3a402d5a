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
	byName scoped[marks.Name]
	// byAccount has the roles that may write every object of a kind, by the name
	// of a ServiceAccount that is bound to them.
	byAccount scoped[marks.Name]
	// restricting has the ServiceAccounts that enforce their list of mountable Secrets.
	restricting scoped[string]
	// creating has the roles that may create objects of a kind.
	creating scoped[refs.Kind]
	// grants has an entry for each ServiceAccount that may write every object of a kind.
	grants []grant
	// rewriters is made from grants when it is first needed.
	rewriters map[scope[refs.Kind]][]Rewriter
}

// scoped holds a name, such as a role's title, for each key in each namespace.
// The namespace "" stands for all, or for one that is not known.
type scoped[Key comparable] map[scope[Key]]string

type scope[Key comparable] struct {
	key       Key
	namespace string
}

// someNamespace is where a scoped keeps its first entry for a key. No namespace has this name.
const someNamespace = "*"

func (s scoped[Key]) add(key Key, namespace, name string) {
	for _, at := range []scope[Key]{{key, namespace}, {key, someNamespace}} {
		if s[at] == "" {
			s[at] = name
		}
	}
}

// find returns a name that may count in the namespace, or "".
func (s scoped[Key]) find(key Key, namespace string) string {
	if len(s) == 0 {
		return ""
	}
	return cmp.Or(s[scope[Key]{key, cmp.Or(namespace, someNamespace)}], s[scope[Key]{key, ""}])
}

// Restricter returns the name of a reader's ServiceAccount that admits only the
// Secrets which it lists, or "".
func (inv *Inventory) Restricter(s *Secret) string {
	restricting := inv.findRights().restricting
	if s.Kind != refs.Secret || len(restricting) == 0 {
		return ""
	}
	for _, r := range s.Reads {
		if account := restricting.find(inv.accountOf(r), s.Namespace); account != "" {
			return account
		}
	}
	return ""
}

// RoleNaming returns the title of a role that may write the Secret by its name, or "".
func (inv *Inventory) RoleNaming(s *Secret) string {
	return inv.findRights().byName.find(s.Local(), s.Namespace)
}

// RewritingReader returns a reader whose ServiceAccount may write any object of
// the Secret's kind, and the title of the role that lets it; or nil.
func (inv *Inventory) RewritingReader(s *Secret) (reader *Workload, role string) {
	granted := inv.findRights().byAccount
	if len(granted) == 0 {
		return nil, ""
	}
	toAll := granted.find(marks.Name{Kind: s.Kind, Name: anyAccount}, s.Namespace)
	for _, r := range s.Reads {
		if role := cmp.Or(toAll, granted.find(marks.Name{Kind: s.Kind, Name: inv.accountOf(r)}, s.Namespace)); role != "" {
			return r.Workload, role
		}
	}
	return nil, ""
}

func (inv *Inventory) accountOf(r *Read) string {
	if r.Pod == nil {
		return anyAccount
	}
	return inv.accountOfPod(r.Workload, r.Pod)
}

func (inv *Inventory) accountOfPod(w *Workload, pod *Pod) string {
	spec := pod.Get("spec")
	name := cmp.Or(spec.Get("serviceAccountName").Text(), spec.Get("serviceAccount").Text(), "default")
	return inv.renamed.current(serviceAccount, name, w.Object)
}

func (inv *Inventory) findRights() *rights {
	if inv.rights != nil {
		return inv.rights
	}
	inv.rights = &rights{byName: scoped[marks.Name]{}, byAccount: scoped[marks.Name]{}, restricting: scoped[string]{}, creating: scoped[refs.Kind]{}}
	// The roles that may write every object of a kind, by title.
	broad := scoped[marks.Name]{}
	for _, kind := range refs.Kinds {
		for _, role := range []string{"ClusterRole/cluster-admin", "ClusterRole/admin", "ClusterRole/edit"} {
			broad.add(marks.Name{Kind: kind, Name: role}, "", role)
		}
	}
	var roles, bindings []*stream.Object
	for _, o := range inv.Objects {
		switch o.GroupKind {
		case refs.GroupKind{Kind: serviceAccount}:
			if on, _ := strconv.ParseBool(o.Annotation("kubernetes.io/enforce-mountable-secrets")); on {
				inv.rights.restricting.add(o.Name, inv.NamespaceOf(o), o.Name)
			}
		case refs.GroupKind{Group: rbacGroup, Kind: "Role"}, refs.GroupKind{Group: rbacGroup, Kind: "ClusterRole"}:
			roles = append(roles, o)
			inv.readCreator(o)
		case refs.GroupKind{Group: rbacGroup, Kind: "RoleBinding"}, refs.GroupKind{Group: rbacGroup, Kind: "ClusterRoleBinding"}:
			bindings = append(bindings, o)
		}
	}
	for _, o := range roles {
		inv.readRole(o, broad)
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

var resources = map[refs.Kind]string{refs.Secret: "secrets", refs.ConfigMap: "configmaps"}

func allows(rule *stream.Field, kind refs.Kind, verbs ...string) bool {
	return covers(rule.Get("verbs"), verbs...) && covers(rule.Get("apiGroups"), "") && covers(rule.Get("resources"), resources[kind])
}

func (inv *Inventory) readCreator(role *stream.Object) {
	for _, rule := range role.Get("rules").Items() {
		for _, kind := range refs.Kinds {
			if allows(rule, kind, "create") {
				inv.rights.creating.add(kind, inv.scopeOf(role), role.Title())
			}
		}
	}
}

func (inv *Inventory) readRole(role *stream.Object, broad scoped[marks.Name]) {
	for _, rule := range role.Get("rules").Items() {
		for _, kind := range refs.Kinds {
			// To delete and create again is to write. The two rights may come from two roles.
			replaces := inv.rights.creating.find(kind, inv.scopeOf(role)) != "" && allows(rule, kind, "delete")
			if !replaces && !allows(rule, kind, "update", "patch") {
				continue
			}
			names := rule.Get("resourceNames").Items()
			for _, name := range names {
				for _, name := range inv.renamed.possible(string(kind), name.Text()) {
					inv.rights.byName.add(marks.Name{Kind: kind, Name: name}, inv.scopeOf(role), role.Title())
				}
			}
			if len(names) == 0 {
				for _, name := range append(listIn(role, previousNames), role.Name) {
					broad.add(marks.Name{Kind: kind, Name: role.Kind + "/" + name}, inv.scopeOf(role), role.Title())
				}
			}
		}
	}
}

func (inv *Inventory) readBinding(binding *stream.Object, broad scoped[marks.Name]) {
	ref, bound := binding.Get("roleRef"), inv.scopeOf(binding)
	role := ref.Get("kind").Text() + "/" + ref.Get("name").Text()
	for _, kind := range refs.Kinds {
		if broad.find(marks.Name{Kind: kind, Name: role}, bound) == "" {
			continue
		}
		for _, subject := range binding.Get("subjects").Items() {
			accounts, namespace := inv.accountsIn(subject)
			for _, account := range accounts {
				home := cmp.Or(namespace, bound)
				inv.rights.grants = append(inv.rights.grants, grant{scope[string]{account, home}, scope[refs.Kind]{kind, bound}, role})
				if MaybeSame(namespace, bound) { // else it serves no reader, as pods read only their own namespace
					inv.rights.byAccount.add(marks.Name{Kind: kind, Name: account}, home, role)
				}
			}
		}
	}
}

// accountsIn returns the ServiceAccounts that a binding's subject stands for, and
// their namespace if it is known.
func (inv *Inventory) accountsIn(subject *stream.Field) (accounts []string, namespace string) {
	kind, name := subject.Get("kind").Text(), subject.Get("name").Text()
	if namespace, isAccounts := strings.CutPrefix(name, "system:serviceaccounts"); kind == "Group" && isAccounts {
		return []string{anyAccount}, strings.TrimPrefix(namespace, ":")
	}
	if kind != serviceAccount {
		return nil, ""
	}
	if !inv.Function { // kustomize may yet change it
		namespace = subject.Get("namespace").Text()
	}
	return inv.renamed.possible(serviceAccount, name), namespace
}

// covers reports whether a rule's list has "*" or one of the values.
func covers(list *stream.Field, values ...string) bool {
	return slices.ContainsFunc(list.Items(), func(item *stream.Field) bool {
		return item.Text() == "*" || slices.Contains(values, item.Text())
	})
}
