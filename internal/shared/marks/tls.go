package marks

// On a Secret that has PublishCA.
const (
	// PublishWith lists the other Secrets whose CAs may join the same published CA.
	PublishWith = "keyturn.dev/publish-with"
	// ShareWith lists, as globs, the namespaces that may have the published CA.
	// The cluster side repeats it there.
	ShareWith = "keyturn.dev/share-with"
)

// CAFrom on an empty Secret or ConfigMap asks for the published CA "namespace/name".
const CAFrom = "keyturn.dev/ca-from"

// CASource is written by the cluster side. On a published CA it names the first
// source, and on an object with CAFrom, the published CA that it was filled from.
const CASource = "keyturn.dev/ca-source"

// TLSMode is the annotation, "on" or "off", that --tls-lock puts on every object.
const TLSMode = "keyturn.dev/tls-mode"

// CertificateName is the annotation that cert-manager puts on the Secrets that it writes.
const CertificateName = "cert-manager.io/certificate-name"
