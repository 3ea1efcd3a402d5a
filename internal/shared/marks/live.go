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
	// Keeps, on a baseline of version 1, holds a NameList: the live copies that its workload may yet need.
	Keeps = "keyturn.dev/keeps"
)

// Revoked is the type, and the label, of the Secret that lists a namespace's revoked values.
const Revoked = "keyturn.dev/revoked"

// Written by people on a workload, and but for Order on a Namespace, to say how a rotation goes.
const (
	Order     = "keyturn.dev/order"
	Window    = "keyturn.dev/window"
	OnFailure = "keyturn.dev/on-failure"
	Soak      = "keyturn.dev/soak"
)
