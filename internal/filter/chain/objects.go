package chain

import (
	"cmp"
	"fmt"
	"time"

	"github.com/cert-manager/cert-manager/pkg/apis/certmanager"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
)

const (
	caDuration = 87600 * time.Hour
	// caMargin is how long the CA outlasts the last leaf that it signs.
	caMargin  = 720 * time.Hour
	ecdsaP256 = 256
)

// manifest is a cert-manager object without its status.
type manifest[Spec any] struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       Spec              `json:"spec"`
}

// certificateSpec writes durations as 2160h, where cert-manager's type gives 2160h0m0s.
type certificateSpec struct {
	cmapi.CertificateSpec
	Duration    string    `json:"duration"`
	RenewBefore string    `json:"renewBefore,omitempty"`
	Keystores   keystores `json:"keystores,omitzero"`
}

func newObject[Spec any](b builder, kind, name string, spec Spec) (*stream.Object, error) {
	metadata := metav1.ObjectMeta{Name: name, Namespace: b.namespace}
	for key, value := range map[string]string{stream.HelmFilename: b.filename, inventory.SyncWave: inventory.WaveText(b.wave)} {
		if value != "" {
			metav1.SetMetaDataAnnotation(&metadata, key, value)
		}
	}
	node, err := stream.Marshal(manifest[Spec]{cmapi.SchemeGroupVersion.String(), kind, metadata, spec})
	if err != nil {
		return nil, fmt.Errorf("writing the %s %q: %w", kind, name, err)
	}
	return stream.Detached(node), nil
}

func (b builder) ownIssuer(suffix string) cmmeta.IssuerReference {
	return cmmeta.IssuerReference{Name: b.name(suffix), Kind: cmapi.IssuerKind, Group: certmanager.GroupName}
}

// authority returns the self-signed issuer, the CA, and the issuer that uses it.
func (b builder) authority(longestLeaf time.Duration) ([]*stream.Object, error) {
	name, secret := b.name(config.SuffixCA), b.name(config.SuffixCASecret)
	root, rootErr := newObject(b, cmapi.IssuerKind, b.name(config.SuffixSelfSigned), cmapi.IssuerConfig{SelfSigned: &cmapi.SelfSignedIssuer{}})
	ca, caErr := newObject(b, cmapi.CertificateKind, name, certificateSpec{
		CertificateSpec: cmapi.CertificateSpec{
			CommonName:     name,
			IsCA:           true,
			SecretName:     secret,
			SecretTemplate: b.publishing(nil),
			IssuerRef:      b.ownIssuer(config.SuffixSelfSigned),
			// cert-manager does not reissue leaves when their CA renews. With one
			// key throughout, leaves from before and after trust each other.
			PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm, Size: ecdsaP256, RotationPolicy: cmapi.RotationPolicyNever},
		},
		Duration:    config.FormatDuration(caDuration),
		RenewBefore: config.FormatDuration(longestLeaf + caMargin),
	})
	issuer, issuerErr := newObject(b, cmapi.IssuerKind, name, cmapi.IssuerConfig{CA: &cmapi.CAIssuer{SecretName: secret}})
	return []*stream.Object{root, ca, issuer}, cmp.Or(rootErr, caErr, issuerErr)
}

func (b builder) leafCertificate(l leaf) (*stream.Object, error) {
	dnsNames, addresses, err := b.names(l)
	if err != nil {
		return nil, err
	}
	spec := certificateSpec{
		CertificateSpec: cmapi.CertificateSpec{
			SecretName:  l.SecretName,
			CommonName:  l.CommonName,
			Subject:     l.Subject,
			DNSNames:    dnsNames,
			IPAddresses: addresses,
			URIs:        sortedSet(l.URIs),
			Usages:      l.Usages,
			PrivateKey:  leafKey(l.PrivateKey),
			IssuerRef:   b.leafIssuer(),

			SecretTemplate:          l.SecretTemplate,
			AdditionalOutputFormats: l.AdditionalOutputFormats,
		},
		Duration:  config.FormatDuration(l.duration),
		Keystores: l.keystores(),
	}
	if len(spec.Usages) == 0 {
		spec.Usages = []cmapi.KeyUsage{cmapi.UsageServerAuth, cmapi.UsageClientAuth}
	}
	if l.renewBefore > 0 {
		spec.RenewBefore = config.FormatDuration(l.renewBefore)
	}
	if b.tls.IssuerRef != nil {
		spec.SecretTemplate = b.publishing(l.SecretTemplate)
	}
	if err := b.checkIssuable(l, spec.CertificateSpec); err != nil {
		return nil, err
	}
	return newObject(b, cmapi.CertificateKind, l.Name, spec)
}

func leafKey(asked *cmapi.CertificatePrivateKey) *cmapi.CertificatePrivateKey {
	key := *cmp.Or(asked, &cmapi.CertificatePrivateKey{})
	key.Algorithm = cmp.Or(key.Algorithm, cmapi.ECDSAKeyAlgorithm)
	key.RotationPolicy = cmp.Or(key.RotationPolicy, cmapi.RotationPolicyAlways)
	if key.Algorithm == cmapi.ECDSAKeyAlgorithm {
		key.Size = cmp.Or(key.Size, ecdsaP256)
	}
	return &key
}
