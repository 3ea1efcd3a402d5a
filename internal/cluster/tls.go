package cluster

import (
	"slices"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// TLSMarks are the annotations, of the same names, that say where a certificate
// comes from and where its CA may go.
type TLSMarks struct {
	PublishWith, ShareWith, CAFrom, CASource, CertificateName string
	// Replicated means that a replicator has marked the object as its copy of another.
	Replicated bool
}

var replicaAnnotations = []string{
	"reflector.v1.k8s.emberstack.com/reflects", "replicator.v1.mittwald.de/replicated-from-version", "kubed.appscode.com/origin",
}

func tlsMarksOf(annotations map[string]string) TLSMarks {
	return TLSMarks{
		PublishWith:     annotations[marks.PublishWith],
		ShareWith:       annotations[marks.ShareWith],
		CAFrom:          annotations[marks.CAFrom],
		CASource:        annotations[marks.CASource],
		CertificateName: annotations[marks.CertificateName],
		Replicated:      slices.ContainsFunc(replicaAnnotations, func(key string) bool { return annotations[key] != "" }),
	}
}

// Certificate is a cert-manager Certificate.
type Certificate struct {
	Name, SecretName string
	// PublishCA is the annotation of that name in its secretTemplate.
	PublishCA string
}

// CertificateKind is cert-manager's.
var CertificateKind = refs.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}

// CertificateOf records a Certificate.
func CertificateOf(object refs.Unstructured) Certificate {
	return Certificate{
		Name: object.Get("metadata", "name").Text(), SecretName: object.Get("spec", "secretName").Text(),
		PublishCA: object.Get("spec", "secretTemplate", "annotations", marks.PublishCA).Text(),
	}
}

// Mounted returns what the namespace's pods read, those that run and those to come.
func (inv *Inventory) Mounted() map[marks.Name]bool {
	mounted := map[marks.Name]bool{}
	add := func(template Template) {
		for _, name := range template.Uses() {
			mounted[name] = true
		}
	}
	for _, w := range inv.Workloads {
		if !w.Finished && !inv.IsHistory(w) {
			add(w.Template)
		}
	}
	for _, pod := range inv.Pods {
		if !pod.Finished {
			add(pod.Template)
		}
	}
	return mounted
}
