package cluster

import (
	"fmt"
	"strings"
)

// Reason names a kind of Problem or of wait. It is the reason of an Event and
// a label of a metric.
type Reason string

// Why a roll waits.
const (
	Debouncing         Reason = "Debouncing"
	Queued             Reason = "Queued"
	Paused             Reason = "Paused"
	NamespacePaused    Reason = "NamespacePaused"
	Looping            Reason = "Looping"
	WouldNotStart      Reason = "WouldNotStart"
	InvalidCertificate Reason = "InvalidCertificate"
)

// What else can be wrong.
const (
	BadAnnotation  Reason = "BadAnnotation"
	BadBaseline    Reason = "BadBaseline"
	StalePods      Reason = "StalePods"
	MissingCopy    Reason = "MissingCopy"
	EditedOriginal Reason = "EditedOriginal"
	UnknownUse     Reason = "UnknownUse"
	CANotPublished Reason = "CANotPublished"
)

// Problem is something that a person should look at. Its message holds names
// of objects and keys, never a value.
type Problem struct {
	Object  Identity
	Reason  Reason
	Message string
}

// Abridge joins the first few items with commas, and counts the rest.
func Abridge(items []string) string {
	const shown = 3
	if len(items) <= shown+1 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
