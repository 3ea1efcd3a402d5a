package chain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// publishing asks the cluster side to put this Secret's ca.crt where clients can
// read it. What own states wins.
func (b builder) publishing(own *cmapi.CertificateSecretTemplate) *cmapi.CertificateSecretTemplate {
	template := &cmapi.CertificateSecretTemplate{Annotations: map[string]string{marks.PublishCA: b.name(config.SuffixCACert)}}
	if len(b.tls.ShareWith) > 0 {
		template.Annotations[marks.ShareWith] = strings.Join(sortedSet(b.tls.ShareWith), ",")
	}
	if own != nil {
		template.Labels = own.Labels
		maps.Copy(template.Annotations, own.Annotations)
	}
	return template
}

// keystores leaves out an unused passwordSecretRef, where cert-manager's types
// write one with an empty name.
type keystores struct {
	JKS struct {
		*cmapi.JKSKeystore
		PasswordSecretRef cmmeta.SecretKeySelector `json:"passwordSecretRef,omitzero"`
	} `json:"jks,omitzero"`
	PKCS12 struct {
		*cmapi.PKCS12Keystore
		PasswordSecretRef cmmeta.SecretKeySelector `json:"passwordSecretRef,omitzero"`
	} `json:"pkcs12,omitzero"`
}

func (l leaf) keystores() (stores keystores) {
	if l.Keystores == nil {
		return stores
	}
	if jks := l.Keystores.JKS; jks != nil {
		stores.JKS.JKSKeystore, stores.JKS.PasswordSecretRef = jks, jks.PasswordSecretRef
	}
	if pkcs12 := l.Keystores.PKCS12; pkcs12 != nil {
		stores.PKCS12.PKCS12Keystore, stores.PKCS12.PasswordSecretRef = pkcs12, pkcs12.PasswordSecretRef
	}
	return stores
}

// secretKey is a key that cert-manager can write.
type secretKey struct {
	name string
	// isWritten is false if the leaf lacks the setting that asks for it.
	isWritten bool
	setting   string
	// fromCA means that it needs an issuer that gives its CA.
	fromCA bool
}

func (l leaf) secretKeys() []secretKey {
	stores := l.keystores()
	jks, pkcs12 := stores.JKS.JKSKeystore != nil && stores.JKS.Create, stores.PKCS12.PKCS12Keystore != nil && stores.PKCS12.Create
	format := func(name string, format cmapi.CertificateOutputFormatType) secretKey {
		return secretKey{name: name, setting: fmt.Sprintf("additionalOutputFormats: [{type: %s}]", format),
			isWritten: slices.Contains(l.AdditionalOutputFormats, cmapi.CertificateAdditionalOutputFormat{Type: format})}
	}
	const forJKS, forPKCS12 = "keystores.jks, with create: true", "keystores.pkcs12, with create: true"
	return []secretKey{
		{name: refs.TLSCert, isWritten: true},
		{name: refs.TLSKey, isWritten: true},
		{name: refs.CACert, isWritten: true, fromCA: true},
		{name: cmapi.JKSSecretKey, isWritten: jks, setting: forJKS},
		{name: cmapi.JKSTruststoreKey, isWritten: jks, setting: forJKS, fromCA: true},
		{name: cmapi.PKCS12SecretKey, isWritten: pkcs12, setting: forPKCS12},
		{name: cmapi.PKCS12TruststoreKey, isWritten: pkcs12, setting: forPKCS12, fromCA: true},
		format(cmapi.CertificateOutputFormatDERKey, cmapi.CertificateOutputFormatDER),
		format(cmapi.CertificateOutputFormatCombinedPEMKey, cmapi.CertificateOutputFormatCombinedPEM),
	}
}

// checkKeys refuses a reference that requires a key which the leaf's Secret will lack.
func (b builder) checkKeys(l leaf, r *inventory.Read) error {
	known := l.secretKeys()
	for _, name := range r.Keys {
		at := slices.IndexFunc(known, func(key secretKey) bool { return key.name == name })
		switch {
		case at < 0:
			var written []string
			for _, key := range known {
				if key.isWritten && (!key.fromCA || b.acme == nil) {
					written = append(written, key.name)
				}
			}
			return r.Field.Errorf("it requires the key %q of %q, but cert-manager writes only %s; set the chart's file names to those",
				name, l.SecretName, strings.Join(written, ", "))
		case known[at].fromCA && b.acme != nil:
			return r.Field.Errorf("it requires the key %q of %q, but %s", name, l.SecretName, b.acmeGivesNoCA())
		case !known[at].isWritten:
			return r.Field.Errorf("it requires the key %q of %q, which cert-manager writes only if asked; set %s.%s",
				name, l.SecretName, l.path, known[at].setting)
		}
	}
	return nil
}

// passwords returns the Secrets that hold the passwords of the leaf's keystores.
func (l leaf) passwords() []cmmeta.SecretKeySelector {
	var found []cmmeta.SecretKeySelector
	stores := l.keystores()
	if stores.JKS.PasswordSecretRef.Name != "" && stores.JKS.Create {
		found = append(found, stores.JKS.PasswordSecretRef)
	}
	if stores.PKCS12.PasswordSecretRef.Name != "" && stores.PKCS12.Create {
		found = append(found, stores.PKCS12.PasswordSecretRef)
	}
	return slices.Compact(found)
}

// checkPasswords refuses a keystore whose password is not where the Config says,
// since cert-manager would then write no certificate either.
func (b builder) checkPasswords(l leaf) error {
	for _, ref := range l.passwords() {
		for _, s := range b.inv.Matches(inventory.ID{Kind: refs.Secret, Namespace: b.namespace, Name: ref.Name}) {
			// Something else may fill a Secret that is empty.
			if content := s.Content(); s.Producers == nil && content.Size > 0 && content.Fault == nil && !content.Has(ref.Key) {
				return fmt.Errorf("%s.keystores: the Secret %q has no key %q, so cert-manager could not write the leaf; correct passwordSecretRef",
					l.path, ref.Name, ref.Key)
			}
		}
	}
	return nil
}

// notePasswords tells what a change of a keystore's password takes.
func (l leaf) notePasswords() (notes []string) {
	for _, ref := range l.passwords() {
		notes = append(notes, fmt.Sprintf("cert-manager reads the keystore's password from Secret/%s only when it issues the leaf, "+
			"so after changing that password run: cmctl renew %s", ref.Name, l.Name))
	}
	return notes
}
