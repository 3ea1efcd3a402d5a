package chain

import (
	"fmt"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/refs"
)

func isService(o *stream.Object) bool {
	return o.GroupKind == refs.GroupKind{Kind: "Service"} && o.Name != "" && !inventory.IsHook(o)
}

// names returns the DNS names and IP addresses that a leaf covers, sorted.
func (b builder) names(l leaf) (dnsNames, addresses []string, err error) {
	services, err := b.services(l)
	if err != nil {
		return nil, nil, err
	}
	governing := b.governingServices()
	for _, service := range services {
		governs := slices.ContainsFunc(governing, func(name string) bool { return name == service.Name || b.inv.WasNamed(service, name) })
		dnsNames = append(dnsNames, b.serviceNames(service, governs)...)
	}
	dnsNames, addresses = append(dnsNames, l.DNSNames...), slices.Clone(l.IPAddresses)
	isLocal := func(name string) bool { return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, name) }
	if len(slices.DeleteFunc(slices.Concat(dnsNames, addresses, l.URIs), isLocal)) == 0 && l.CommonName == "" {
		return nil, nil, fmt.Errorf("%s: the leaf %q would have no name but localhost, as it covers no Service in the namespace %q; list dnsNames or services for it, or check --namespace",
			l.path, l.Name, b.namespace)
	}
	if l.Localhost == nil || *l.Localhost {
		dnsNames, addresses = append(dnsNames, "localhost"), append(addresses, "127.0.0.1", "::1")
	}
	return sortedSet(dnsNames), sortedSet(addresses), nil
}

func sortedSet(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// services returns those that a leaf covers. Only pods in the chain's namespace
// can read the leaf, so Services elsewhere are left out.
func (b builder) services(l leaf) ([]*stream.Object, error) {
	var all []*stream.Object
	for _, o := range b.inv.Objects {
		if isService(o) && inventory.MaybeSame(o.Namespace, b.namespace) {
			all = append(all, o)
		}
	}
	if l.Services == nil {
		return all, nil
	}
	var listed []*stream.Object
	for i, name := range l.Services {
		at := slices.IndexFunc(all, func(o *stream.Object) bool { return o.Name == name })
		if at < 0 {
			at = slices.IndexFunc(all, func(o *stream.Object) bool { return b.inv.WasNamed(o, name) })
		}
		if at < 0 {
			return nil, fmt.Errorf("%s.services[%d]: the stream has no Service %q in the namespace %q; correct the name, or put that Service's names in dnsNames",
				l.path, i, name, b.namespace)
		}
		listed = append(listed, all[at])
	}
	return listed, nil
}

// governingServices returns the serviceName of each StatefulSet.
func (b builder) governingServices() (names []string) {
	for _, w := range b.inv.Workloads {
		if w.Kind == refs.StatefulSet.Kind && !inventory.IsHook(w.Object) && inventory.MaybeSame(w.Namespace, b.namespace) {
			names = append(names, w.Get("spec", "serviceName").Text())
		}
	}
	return names
}

// serviceNames includes the names of pods if the Service is headless, or governs a StatefulSet.
func (b builder) serviceNames(service *stream.Object, governs bool) []string {
	spec := service.Get("spec")
	if spec.Get("type").Text() == "ExternalName" {
		return nil
	}
	isNone := func(ip *stream.Field) bool { return ip.Text() == "None" }
	headless := isNone(spec.Get("clusterIP")) || slices.ContainsFunc(spec.Get("clusterIPs").Items(), isNone)
	parts := []string{service.Name, b.namespace, "svc", b.tls.ClusterDomain}
	var names []string
	for i := range parts {
		name := strings.Join(parts[:i+1], ".")
		names = append(names, name)
		if headless || governs {
			names = append(names, "*."+name)
		}
	}
	return names
}
