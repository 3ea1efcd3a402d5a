package marks

// Live pins.
const (
	// LivePin, on a workload or a Namespace, holds a NameList: what pods read from copies.
	LivePin = "keyturn.dev/live-pin"
	// Pins, on a pod template, says which copies. Admission goes by it.
	Pins = "keyturn.dev/pins"
	// LiveCopy is the label, always "true", of such a copy. It names its original in Source.
	LiveCopy = "keyturn.dev/live-copy"
	// PinKey is the type, and the label, of the Secret that keys a namespace's suffixes.
	PinKey = "keyturn.dev/pin-key"
)
