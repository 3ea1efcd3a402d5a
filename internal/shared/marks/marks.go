// Package marks names keyturn's labels and annotations, and reads and writes
// the values that have a syntax. All of them are stored in clusters, so none
// can change.
package marks

// On originals and their copies.
const (
	// Pin, "true" or "false", is the user's word on a Secret or ConfigMap.
	Pin = "keyturn.dev/pin"
	// Current, on an original, names its copy.
	Current = "keyturn.dev/current"
	// NotCopied, on an original whose readers get ContentHash, holds the reason why it has no copy.
	NotCopied = "keyturn.dev/not-copied"
	// Pinned is the label, always "true", of a copy.
	Pinned = "keyturn.dev/pinned"
	// Source, on a copy, names its original.
	Source = "keyturn.dev/source"
	// Consumers, on a copy, lists the readers that the cluster side does not scan.
	Consumers = "keyturn.dev/consumers"
	// PublishCA, an annotation on a TLS Secret, names the Secret that gets its ca.crt alone.
	PublishCA = "keyturn.dev/publish-ca"
)

// On a workload's own metadata. Both hold a NameList.
const (
	// Follow lists what the cluster side rolls the workload for.
	Follow = "keyturn.dev/follow"
	// Ignore lists what the workload reloads by itself.
	Ignore = "keyturn.dev/ignore"
)

// On pod templates.
const (
	// TLSHash is the filter's digest of the certificates that a pod reads.
	TLSHash = "keyturn.dev/tls-hash"
	// EncryptedHash is the filter's digest of the SOPS ciphertext that a pod reads.
	EncryptedHash = "keyturn.dev/encrypted-hash"
	// ContentHash is the filter's digest of what a pod reads and the filter could not copy.
	ContentHash = "keyturn.dev/content-hash"
	// LiveHash is how the cluster side rolls a workload. The filter never writes it.
	LiveHash = "keyturn.dev/live-hash"
)

// HelmResourcePolicy set to HelmKeep stops Helm from deleting an object.
const (
	HelmResourcePolicy = "helm.sh/resource-policy"
	HelmKeep           = "keep"
)
