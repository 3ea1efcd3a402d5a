package config

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/cert-manager/cert-manager/pkg/apis/certmanager"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxCommonName is X.509's limit, in bytes.
const MaxCommonName = 64

func checkTLS(t TLS) error {
	if t.Certificates != nil && len(t.Certificates) == 0 {
		return invalid("tls.certificates", "is empty; leave it out to get one leaf, or set tls.enabled to false to get none")
	}
	seen := map[string]bool{}
	return cmp.Or(
		checkIssuer(t.IssuerRef),
		ifSet("tls.clusterDomain", t.ClusterDomain, checkName),
		each("tls.shareWith", t.ShareWith, checkNamespaceGlob),
		each("tls.certificates", t.Certificates, func(path string, c Certificate) error {
			name := cmp.Or(c.Name, DefaultLeaf)
			if seen[name] {
				return invalid(path+".name", "two leaves are named %q; give each a name of its own", name)
			}
			seen[name] = true
			return checkCertificate(path, c)
		}),
	)
}

func checkIssuer(ref *IssuerRef) error {
	switch {
	case ref == nil:
		return nil
	case ref.Name == "":
		return invalid("tls.issuerRef.name", "is missing; name the issuer, or leave issuerRef out to get a CA of the release's own")
	case ref.Group != "" && ref.Group != certmanager.GroupName:
		if ref.Kind == "" {
			return invalid("tls.issuerRef.kind", "is missing; an issuer from the group %q needs its kind", ref.Group)
		}
	case ref.Kind != "" && ref.Kind != cmapi.IssuerKind && ref.Kind != cmapi.ClusterIssuerKind:
		return invalid("tls.issuerRef.kind", "%q is neither Issuer nor ClusterIssuer; for an external issuer, give its group too", ref.Kind)
	}
	return cmp.Or(checkName("tls.issuerRef.name", ref.Name), ifSet("tls.issuerRef.group", ref.Group, checkName))
}

func checkCertificate(path string, c Certificate) error {
	if slices.Contains([]string{SuffixSelfSigned, SuffixCA, SuffixCASecret, SuffixCACert}, c.Name) {
		return invalid(path+".name", "%q is reserved for the CA; choose another name", c.Name)
	}
	if len(c.CommonName) > MaxCommonName {
		return invalid(path+".commonName", "has %d bytes, and the limit is %d; shorten it, or move it to dnsNames", len(c.CommonName), MaxCommonName)
	}
	return cmp.Or(
		ifSet(path+".name", c.Name, checkLabel),
		ifSet(path+".secretName", c.SecretName, checkName),
		each(path+".services", c.Services, checkLabel),
		each(path+".dnsNames", c.DNSNames, checkDNSName),
		each(path+".ipAddresses", c.IPAddresses, checkIP),
		each(path+".uris", c.URIs, checkURI),
		each(path+".usages", c.Usages, checkUsage),
		checkLifetime(path, c),
		checkKey(path+".privateKey", c.PrivateKey),
		checkSecretShape(path, c),
	)
}

func checkDNSName(path, name string) error {
	if net.ParseIP(name) != nil {
		return invalid(path, "%q is an address, which clients never match as a name; move it to ipAddresses", name)
	}
	badLabel := func(label string) bool { return len(validation.IsDNS1123Label(label)) > 0 }
	labels := strings.Split(strings.ToLower(strings.TrimPrefix(name, "*.")), ".")
	// Lower-casing turns a few other letters into ASCII ones.
	if len(name) > validation.DNS1123SubdomainMaxLength || strings.ContainsFunc(name, isNotGraphicASCII) || slices.ContainsFunc(labels, badLabel) {
		return invalid(path, "%q is not a DNS name; use labels of up to 63 ASCII letters, digits and -, joined by dots, with *. only at the start", name)
	}
	return nil
}

func isNotGraphicASCII(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }

func checkIP(path, address string) error {
	if net.ParseIP(address) == nil {
		return invalid(path, "%q is not an IP address; write one such as 10.0.0.1 or fd00::1, with no port or prefix length", address)
	}
	return nil
}

func checkURI(path, uri string) error {
	parsed, err := url.Parse(uri)
	// Go's X.509 parser, which cert-manager uses, refuses a host with an empty label.
	if err != nil || parsed.Scheme == "" || strings.ContainsFunc(uri, isNotGraphicASCII) ||
		(parsed.Host != "" && slices.Contains(strings.Split(parsed.Host, "."), "")) {
		return invalid(path, "%q is not an absolute URI in ASCII; write one such as spiffe://cluster.local/ns/apps/sa/web", uri)
	}
	return nil
}

// Usages lists the key usages that cert-manager knows.
var Usages = []cmapi.KeyUsage{
	cmapi.UsageServerAuth, cmapi.UsageClientAuth, cmapi.UsageDigitalSignature, cmapi.UsageKeyEncipherment,
	cmapi.UsageSigning, cmapi.UsageContentCommitment, cmapi.UsageKeyAgreement, cmapi.UsageDataEncipherment,
	cmapi.UsageCertSign, cmapi.UsageCRLSign, cmapi.UsageEncipherOnly, cmapi.UsageDecipherOnly, cmapi.UsageAny,
	cmapi.UsageCodeSigning, cmapi.UsageEmailProtection, cmapi.UsageSMIME, cmapi.UsageIPsecEndSystem,
	cmapi.UsageIPsecTunnel, cmapi.UsageIPsecUser, cmapi.UsageTimestamping, cmapi.UsageOCSPSigning,
	cmapi.UsageMicrosoftSGC, cmapi.UsageNetscapeSGC,
}

func checkUsage(path string, usage cmapi.KeyUsage) error { return oneOf(Usages...)(path, usage) }

func checkLifetime(path string, c Certificate) error {
	duration, renewBefore, err := Lifetime(path, c)
	switch {
	case err != nil:
		return err
	case duration < cmapi.MinimumCertificateDuration:
		return invalid(path+".duration", "%s is under cert-manager's minimum; use 1h or more", c.Duration)
	case c.RenewBefore != "" && renewBefore < cmapi.MinimumRenewBefore:
		return invalid(path+".renewBefore", "%s is under cert-manager's minimum; use 5m or more", c.RenewBefore)
	case renewBefore >= duration:
		return invalid(path+".renewBefore", "%s is not below the duration, %s; shorten it, or lengthen duration", c.RenewBefore, FormatDuration(duration))
	}
	return nil
}

func checkKey(path string, key *cmapi.CertificatePrivateKey) error {
	if key == nil {
		return nil
	}
	err := cmp.Or(
		ifSet(path+".algorithm", key.Algorithm, oneOf(cmapi.ECDSAKeyAlgorithm, cmapi.RSAKeyAlgorithm, cmapi.Ed25519KeyAlgorithm)),
		ifSet(path+".encoding", key.Encoding, oneOf(cmapi.PKCS1, cmapi.PKCS8)),
		ifSet(path+".rotationPolicy", key.RotationPolicy, oneOf(cmapi.RotationPolicyAlways, cmapi.RotationPolicyNever)),
	)
	if err != nil || key.Size == 0 {
		return err
	}
	switch key.Algorithm {
	case cmapi.RSAKeyAlgorithm:
		if key.Size < 2048 || key.Size > 8192 {
			return invalid(path+".size", "%d does not suit RSA; use 2048 to 8192", key.Size)
		}
	case cmapi.Ed25519KeyAlgorithm:
		return invalid(path+".size", "an Ed25519 key has one size; leave size out")
	default:
		if !slices.Contains([]int{256, 384, 521}, key.Size) {
			return invalid(path+".size", "%d does not suit ECDSA; use 256, 384 or 521, or set algorithm to RSA", key.Size)
		}
	}
	return nil
}
