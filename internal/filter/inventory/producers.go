package inventory

import (
	"cmp"
	"slices"

	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Producer is an object that makes a controller write a Secret.
type Producer struct {
	*stream.Object
	Secret *Secret
}

// IsCertificate reports whether an object is a cert-manager Certificate.
func IsCertificate(o *stream.Object) bool {
	return o.Group == "cert-manager.io" && o.Kind == "Certificate"
}

// producerRule is a row of the table of producers.
type producerRule struct {
	// at leads to the values that hold name, and perhaps namespace.
	at              refs.Path
	name, namespace string
	// orOwnName falls back to the producer's own name.
	orOwnName bool
	// needs lists annotations, one of which the producer must have.
	needs []string
	// makes is what it writes. Default: a Secret.
	makes refs.Kind
}

var (
	issuerAnnotations = []string{"cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme"}
	stubAnnotations   = []string{"reflector.v1.k8s.emberstack.com/reflects", "replicator.v1.mittwald.de/replicate-from", marks.CAFrom}

	infisicalSecret = producerRule{at: refs.MustPath("spec.managedSecretReference"), name: "secretName", namespace: "secretNamespace"}
	vaultSecret     = producerRule{at: refs.MustPath("spec.destination"), name: "name"}
)

// producerRules goes by kind alone: taking a look-alike from another API group
// for a producer only leaves a Secret alone.
var producerRules = map[string][]producerRule{
	"Certificate":    {{at: refs.MustPath("spec"), name: "secretName"}},
	"Ingress":        {{at: refs.MustPath("spec.tls[]"), name: "secretName", needs: issuerAnnotations}},
	"Gateway":        {{at: refs.MustPath("spec.listeners[].tls.certificateRefs[]"), name: "name", namespace: "namespace", needs: issuerAnnotations}},
	"ExternalSecret": {{at: refs.MustPath("spec.target"), name: "name", orOwnName: true}},
	"SealedSecret":   {{at: refs.MustPath("metadata"), name: "name"}},
	"InfisicalSecret": {
		infisicalSecret,
		{at: refs.MustPath("spec.managedKubeSecretReferences[]"), name: "secretName", namespace: "secretNamespace"},
		{at: refs.MustPath("spec.managedKubeConfigMapReferences[]"), name: "configMapName", namespace: "configMapNamespace", makes: refs.ConfigMap},
	},
	"InfisicalDynamicSecret": {infisicalSecret},
	"VaultStaticSecret":      {vaultSecret},
	"VaultDynamicSecret":     {vaultSecret},
	"VaultPKISecret":         {vaultSecret},
	"SopsSecret":             {{at: refs.MustPath("spec.secretTemplates[]"), name: "name"}},
	"SecretProviderClass":    {{at: refs.MustPath("spec.secretObjects[]"), name: "secretName"}},
	"Service": {
		{at: refs.MustPath("metadata.annotations"), name: "service.beta.openshift.io/serving-cert-secret-name"},
		{at: refs.MustPath("metadata.annotations"), name: "service.alpha.openshift.io/serving-cert-secret-name"},
	},
	"Secret":    {{at: refs.MustPath("metadata"), name: "name", needs: stubAnnotations}},
	"ConfigMap": {{at: refs.MustPath("metadata"), name: "name", needs: stubAnnotations, makes: refs.ConfigMap}},
}

func (inv *Inventory) gatherProducers() {
	for _, o := range inv.Objects {
		for _, rule := range producerRules[o.Kind] {
			for _, id := range inv.products(o, rule) {
				s := inv.known(id)
				p := &Producer{o, s}
				if len(s.Producers) == 0 || s.Producers[len(s.Producers)-1].Object != o {
					s.Producers = append(s.Producers, p)
					inv.Producers = append(inv.Producers, p)
				}
			}
		}
	}
	for name, namesakes := range inv.byName {
		homeless := inv.byID[ID{Kind: name.Kind, Name: name.Name}]
		for _, s := range namesakes {
			if homeless != nil && s != homeless {
				s.Unsure = homeless.Producers != nil
				homeless.Unsure = homeless.Unsure || s.Producers != nil
			}
		}
	}
}

func (inv *Inventory) products(o *stream.Object, rule producerRule) []ID {
	isOn := func(key string) bool { return o.Annotation(key) != "" && o.Annotation(key) != "false" }
	if rule.needs != nil && !slices.ContainsFunc(rule.needs, isOn) {
		return nil
	}
	kind := cmp.Or(rule.makes, refs.Secret)
	var ids []ID
	for _, holder := range refs.Select(o.Field, rule.at) {
		if name := holder.Get(rule.name).Text(); name != "" {
			id := inv.idOf(kind, name, o)
			if rule.namespace != "" {
				id.Namespace = cmp.Or(holder.Get(rule.namespace).Text(), id.Namespace)
			}
			ids = append(ids, id)
		}
	}
	if ids == nil && rule.orOwnName {
		ids = append(ids, inv.idOf(kind, o.Name, o))
	}
	return ids
}
