package cluster

// OwnSecret is a Secret that the cluster side makes.
type OwnSecret struct {
	Namespace, Name string
	Type            string
	// Label is set to "true", and marks the Secret as keyturn's.
	Label string
	// Annotations that are empty are removed.
	Annotations map[string]string
	Owner       *Identity
	Data        map[string][]byte
}

// Backup is an object, with all that it takes to create it again.
type Backup struct {
	*Object
	// Manifest is the whole object, in JSON.
	Manifest []byte
}
