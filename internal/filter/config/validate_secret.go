package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/filter/stream"
)

// The checks in this file are those of cert-manager's webhook, on the fields
// that shape a leaf's Secret. They quote no value, which may be a password.

// OutputFormats and PKCS12Profiles list the values that cert-manager knows.
var (
	OutputFormats  = []cmapi.CertificateOutputFormatType{cmapi.CertificateOutputFormatDER, cmapi.CertificateOutputFormatCombinedPEM}
	PKCS12Profiles = []cmapi.PKCS12Profile{cmapi.LegacyRC2PKCS12Profile, cmapi.LegacyDESPKCS12Profile, cmapi.Modern2023PKCS12Profile, cmapi.Modern2026PKCS12Profile}
)

func checkSecretShape(path string, c Certificate) error {
	seen := map[cmapi.CertificateOutputFormatType]bool{}
	return cmp.Or(
		checkSecretTemplate(path+".secretTemplate", c.SecretTemplate),
		checkKeystores(path+".keystores", c.Keystores),
		each(path+".additionalOutputFormats", c.AdditionalOutputFormats, func(path string, format cmapi.CertificateAdditionalOutputFormat) error {
			if seen[format.Type] {
				return invalid(path+".type", "%s is listed twice; list each format once", format.Type)
			}
			seen[format.Type] = true
			return oneOf(OutputFormats...)(path+".type", format.Type)
		}),
	)
}

func checkSecretTemplate(path string, template *cmapi.CertificateSecretTemplate) error {
	if template == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(template.Labels)) {
		if err := checkLabelKey(path+".labels", key); err != nil {
			return err
		}
		if len(validation.IsValidLabelValue(template.Labels[key])) > 0 {
			return invalid(path+".labels", "the value of %s is not a label's; use at most 63 letters, digits, -, _ and ., or move it to annotations", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(template.Annotations)) {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			return invalid(path+".annotations", "%q is not an annotation's key; write one such as example.com/owner", key)
		}
		if strings.HasPrefix(key, "cert-manager.io/") && key != cmapi.AllowsInjectionFromSecretAnnotation {
			return invalid(path+".annotations", "cert-manager refuses its own annotations here; leave %s out", key)
		}
	}
	return nil
}

func checkKeystores(path string, stores *cmapi.CertificateKeystores) (err error) {
	if stores == nil {
		return nil
	}
	if store := stores.JKS; store != nil {
		err = checkPassword(path+".jks", store.Password, store.PasswordSecretRef)
	}
	if store := stores.PKCS12; store != nil {
		err = cmp.Or(err, checkPassword(path+".pkcs12", store.Password, store.PasswordSecretRef),
			ifSet(path+".pkcs12.profile", store.Profile, oneOf(PKCS12Profiles...)))
	}
	return err
}

func checkPassword(path string, password *string, ref cmmeta.SecretKeySelector) error {
	switch hasRef := ref != (cmmeta.SecretKeySelector{}); {
	case hasRef == (password != nil):
		return invalid(path, "needs either password or passwordSecretRef; give exactly one")
	case !hasRef && *password == "":
		return invalid(path+".password", "is empty, which cert-manager refuses; give it a value")
	case !hasRef:
		return nil
	case len(validation.IsDNS1123Subdomain(ref.Name)) > 0 || len(validation.IsConfigMapKey(ref.Key)) > 0:
		return invalid(path+".passwordSecretRef", "needs the name of a Secret and one of its keys; write it as {name: keystore, key: password}")
	}
	return nil
}

// checkCreateIsStated refuses a keystore without create, as the API server does.
// Once decoded, that cannot be told from create: false.
func checkCreateIsStated(document *stream.Field) error {
	for _, leaf := range document.Get("tls", "certificates").Items() {
		for _, store := range leaf.Get("keystores").Entries() {
			if store.Exists() && !store.Get("create").Exists() {
				return store.Errorf("%s.create is missing; set it to true to get the keystore", store.Path())
			}
		}
	}
	return nil
}

func checkNamespaceGlob(path, glob string) error {
	isForeign := func(r rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-*?[]^", r) }
	if checkGlob(path, glob) != nil || strings.ContainsFunc(glob, isForeign) {
		return invalid(path, "%q is not a glob for a namespace; give one in each item, such as billing or team-*", glob)
	}
	return nil
}
