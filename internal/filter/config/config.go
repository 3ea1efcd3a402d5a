// Package config defines keyturn's Config, reads it from a document, checks it,
// and layers flags over files over the stream.
//
// The comments on the fields become the descriptions in the JSON Schema.
package config

import (
	"cmp"
	"maps"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
)

// The type of a Config document.
const (
	Group      = "keyturn.dev"
	APIVersion = Group + "/v1"
	Kind       = "Config"
)

// The values of Config.Retain.
const (
	RetainArgoCD = "argocd"
	RetainFlux   = "flux"
	RetainHelm   = "helm"
	RetainNone   = "none"
)

// Config says what keyturn does to a stream. A field that is nil or empty text is
// unset, and takes its value from a lower layer or from its default.
type Config struct {
	// Release names the certificate chain. Default: the stream's one app.kubernetes.io/instance label.
	Release string `json:"release,omitzero"`
	// Namespace is where objects that state none will go. It is never written to them.
	Namespace string `json:"namespace,omitzero"`
	// ConfigMaps pins ConfigMaps as well as Secrets.
	ConfigMaps *bool `json:"configMaps,omitzero"`
	// Retain lists the hosts that are told not to prune old copies. Default: argocd and flux, and helm under a Helm that can keep them.
	Retain []string `json:"retain,omitzero"`
	// NoHashKey lets the filter run without a hash key, though anyone who may read a pod can then test guesses at its Secrets. A key that is given still counts.
	NoHashKey *bool `json:"noHashKey,omitzero"`
	// Include lists globs. If there are any, only names that match one are pinned or followed.
	Include []string `json:"include,omitzero"`
	// Exclude lists globs of names to leave alone.
	Exclude []string `json:"exclude,omitzero"`
	// CopyLabels lists the labels that a copy inherits, besides app.kubernetes.io/* and helm.sh/chart.
	CopyLabels []string `json:"copyLabels,omitzero"`
	// Workloads lists more places that hold a pod template.
	Workloads []FieldPath `json:"workloads,omitzero"`
	// References lists more fields that name a Secret. Use it only for Secrets that the operator never writes.
	References []FieldPath `json:"references,omitzero"`
	// Producers lists more kinds that make a controller write a Secret. Such a Secret is followed, not pinned.
	Producers []Producer `json:"producers,omitzero"`
	// ProducerAnnotations lists prefixes. A Secret with an annotation that starts with one is followed, not pinned.
	ProducerAnnotations []string `json:"producerAnnotations,omitzero"`
	// ProducerLabels lists prefixes. A Secret with a label that starts with one is followed, not pinned.
	ProducerLabels []string `json:"producerLabels,omitzero"`
	// ReleaseRecord says that Helm stores the stream, so copies must fit in its release record. Default: true for what Helm rendered from one chart.
	ReleaseRecord *bool `json:"releaseRecord,omitzero"`
	// ReloaderAnnotations says that keyturn-controller has taken Reloader's place. Reloader's excludes then count as keyturn.dev/ignore, and nothing is left for Reloader to restart.
	ReloaderAnnotations *bool `json:"reloaderAnnotations,omitzero"`
	// TLS configures the certificate chain and the TLS hash.
	TLS TLS `json:"tls,omitzero"`
}

// FieldPath is a field in every object of one kind.
type FieldPath struct {
	// Group is the API group, empty for the core group.
	Group string `json:"group,omitzero"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Path is field names joined by dots, with [] after a list: spec.groups[].template.
	Path string `json:"path"`
}

// Producer is a kind whose objects make a controller write a Secret.
type Producer struct {
	// Group is the API group. Default: any.
	Group string `json:"group,omitzero"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Path leads to the Secret's name, as in spec.targets[].name or metadata.name.
	Path string `json:"path"`
	// NamespaceField is a field beside the name that holds the Secret's namespace. Default: the object's own namespace.
	NamespaceField string `json:"namespaceField,omitzero"`
	// ClusterWide says that the Secret is written in every namespace.
	ClusterWide bool `json:"clusterWide,omitzero"`
	// ConfigMap says that it writes a ConfigMap, not a Secret.
	ConfigMap bool `json:"configMap,omitzero"`
}

// TLS configures the certificate chain and the TLS hash.
type TLS struct {
	// Enabled adds the cert-manager chain.
	Enabled *bool `json:"enabled,omitzero"`
	// IssuerRef is an issuer of your own. With it, only leaves are added.
	IssuerRef *IssuerRef `json:"issuerRef,omitzero"`
	// ClusterDomain ends a Service's full name. Default: cluster.local.
	ClusterDomain string `json:"clusterDomain,omitzero"`
	// Settings are folded into the TLS hash, so that changing one rolls the readers of TLS Secrets.
	Settings map[string]string `json:"settings,omitzero"`
	// ShareWith lists globs of the namespaces that may have the release's CA certificate.
	ShareWith []string `json:"shareWith,omitzero"`
	// Lock stamps every object with the release's TLS mode, so that the cluster can refuse a change of it.
	Lock *bool `json:"lock,omitzero"`
	// Certificates are the leaves. Default: one, named tls.
	Certificates []Certificate `json:"certificates,omitzero"`
}

// IssuerRef names a cert-manager issuer.
type IssuerRef struct {
	// Name is the issuer's name.
	Name string `json:"name"`
	// Kind is Issuer, ClusterIssuer or an external issuer's kind. Default: Issuer.
	Kind string `json:"kind,omitzero"`
	// Group is an external issuer's API group. Default: cert-manager.io.
	Group string `json:"group,omitzero"`
}

// Certificate is a leaf of the chain.
type Certificate struct {
	// Name is the part after "<release>." and has no dots. Default: tls.
	Name string `json:"name,omitzero"`
	// SecretName is the Secret that cert-manager writes. Default: <release>.<name>.
	SecretName string `json:"secretName,omitzero"`
	// Services are those whose names the leaf covers; [] for none. Default: all in the namespace.
	Services []string `json:"services,omitzero"`
	// Localhost adds localhost, 127.0.0.1 and ::1. Default: true.
	Localhost *bool `json:"localhost,omitzero"`
	// DNSNames are more names to cover.
	DNSNames []string `json:"dnsNames,omitzero"`
	// IPAddresses are more addresses to cover.
	IPAddresses []string `json:"ipAddresses,omitzero"`
	// URIs are URIs to cover, such as a SPIFFE ID.
	URIs []string `json:"uris,omitzero"`
	// CommonName has at most 64 bytes.
	CommonName string `json:"commonName,omitzero"`
	// Subject is as in a cert-manager Certificate.
	Subject *cmapi.X509Subject `json:"subject,omitzero"`
	// Duration is how long the leaf lasts, such as 720h or 90d. Default: 2160h.
	Duration string `json:"duration,omitzero"`
	// RenewBefore is how long before it expires the leaf is renewed. Default: a third of the duration.
	RenewBefore string `json:"renewBefore,omitzero"`
	// Usages are as in a cert-manager Certificate. Default: server auth and client auth.
	Usages []cmapi.KeyUsage `json:"usages,omitzero"`
	// PrivateKey is as in a cert-manager Certificate. Default: ECDSA P-256, new at each renewal.
	PrivateKey *cmapi.CertificatePrivateKey `json:"privateKey,omitzero"`
	// SecretTemplate is as in a cert-manager Certificate: labels and annotations for the Secret.
	SecretTemplate *cmapi.CertificateSecretTemplate `json:"secretTemplate,omitzero"`
	// Keystores are as in a cert-manager Certificate: jks and pkcs12.
	Keystores *cmapi.CertificateKeystores `json:"keystores,omitzero"`
	// AdditionalOutputFormats are as in a cert-manager Certificate: DER and CombinedPEM.
	AdditionalOutputFormats []cmapi.CertificateAdditionalOutputFormat `json:"additionalOutputFormats,omitzero"`
}

// DefaultLeaf is the name of a leaf that states none.
const DefaultLeaf = "tls"

// The suffixes that the chain takes for itself.
const (
	SuffixSelfSigned = "selfsigned"
	SuffixCA         = "ca"
	SuffixCASecret   = "ca-tls"
	SuffixCACert     = "ca-cert"
)

// Defaults is the lowest layer. Over it, only ReleaseRecord, TLS.Enabled, TLS.Lock and TLS.IssuerRef can be nil.
func Defaults() Config {
	return Config{
		ConfigMaps:          new(false),
		NoHashKey:           new(false),
		ReloaderAnnotations: new(false),
		Retain:              []string{RetainArgoCD, RetainFlux},
		TLS:                 TLS{ClusterDomain: "cluster.local", Certificates: []Certificate{{}}},
	}
}

// Layer merges Configs, each over those before it. A list replaces a list;
// settings merge by key.
func Layer(layers ...Config) Config {
	c := Config{TLS: TLS{Settings: map[string]string{}}}
	for _, over := range layers {
		c.Release = cmp.Or(over.Release, c.Release)
		c.Namespace = cmp.Or(over.Namespace, c.Namespace)
		c.ConfigMaps = cmp.Or(over.ConfigMaps, c.ConfigMaps)
		replace(&c.Retain, over.Retain)
		c.NoHashKey = cmp.Or(over.NoHashKey, c.NoHashKey)
		replace(&c.Include, over.Include)
		replace(&c.Exclude, over.Exclude)
		replace(&c.CopyLabels, over.CopyLabels)
		replace(&c.Workloads, over.Workloads)
		replace(&c.References, over.References)
		replace(&c.Producers, over.Producers)
		replace(&c.ProducerAnnotations, over.ProducerAnnotations)
		replace(&c.ProducerLabels, over.ProducerLabels)
		c.ReleaseRecord = cmp.Or(over.ReleaseRecord, c.ReleaseRecord)
		c.ReloaderAnnotations = cmp.Or(over.ReloaderAnnotations, c.ReloaderAnnotations)
		c.TLS.Enabled = cmp.Or(over.TLS.Enabled, c.TLS.Enabled)
		c.TLS.IssuerRef = cmp.Or(over.TLS.IssuerRef, c.TLS.IssuerRef)
		c.TLS.ClusterDomain = cmp.Or(over.TLS.ClusterDomain, c.TLS.ClusterDomain)
		maps.Copy(c.TLS.Settings, over.TLS.Settings)
		replace(&c.TLS.ShareWith, over.TLS.ShareWith)
		c.TLS.Lock = cmp.Or(over.TLS.Lock, c.TLS.Lock)
		replace(&c.TLS.Certificates, over.TLS.Certificates)
	}
	return c
}

func replace[T any](list *[]T, over []T) {
	if over != nil {
		*list = over
	}
}
