package cluster

import "keyturn.dev/keyturn/internal/shared/marks"

// TLSMarks are the annotations, of the same names, that say where a certificate
// comes from and where its CA may go.
type TLSMarks struct {
	PublishWith, ShareWith, CAFrom, CASource, CertificateName string
}

func tlsMarksOf(annotations map[string]string) TLSMarks {
	return TLSMarks{
		PublishWith:     annotations[marks.PublishWith],
		ShareWith:       annotations[marks.ShareWith],
		CAFrom:          annotations[marks.CAFrom],
		CASource:        annotations[marks.CASource],
		CertificateName: annotations[marks.CertificateName],
	}
}

// Certificate is a cert-manager Certificate.
type Certificate struct {
	Name, SecretName string
	// PublishCA is the annotation of that name in its secretTemplate.
	PublishCA string
}
