package cluster

import "slices"

// Reason says exactly why a roll waits, what is wrong, or what was done. Users see only its Name.
type Reason string

// Why a roll waits.
const (
	AwaitingSync        Reason = "AwaitingSync"
	AwaitingRollout     Reason = "AwaitingRollout"
	Debouncing          Reason = "Debouncing"
	Queued              Reason = "Queued"
	Paused              Reason = "Paused"
	NamespacePaused     Reason = "NamespacePaused"
	NamespaceUnreadable Reason = "NamespaceUnreadable"
	Looping             Reason = "Looping"
	WouldNotStart       Reason = "WouldNotStart"
	InvalidCertificate  Reason = "InvalidCertificate"
	UntrustedLeaf       Reason = "UntrustedLeaf"
	AwaitingCheck       Reason = "AwaitingCheck"
	CheckFailed         Reason = "CheckFailed"
	AwaitingStage       Reason = "AwaitingStage"
	OutsideWindow       Reason = "OutsideWindow"
	Halted              Reason = "Halted"
	NotBound            Reason = "NotBound"
	RevokedValue        Reason = "RevokedValue"
	Behind              Reason = "Behind"
	PatchIgnored        Reason = "PatchIgnored"
	PausePeriod         Reason = "PausePeriod"
	PausedByReloader    Reason = "PausedByReloader"
)

// What else can be wrong.
const (
	BadAnnotation       Reason = "BadAnnotation"
	CannotFollow        Reason = "CannotFollow"
	NoEquivalent        Reason = "NoEquivalent"
	FollowedNotFound    Reason = "FollowedNotFound"
	BadBaseline         Reason = "BadBaseline"
	BadRecord           Reason = "BadRecord"
	NoBaseline          Reason = "NoBaseline"
	SyncFailed          Reason = "SyncFailed"
	NotPinned           Reason = "NotPinned"
	OriginalGone        Reason = "OriginalGone"
	RollFailed          Reason = "RollFailed"
	NothingRestarted    Reason = "NothingRestarted"
	StalePods           Reason = "StalePods"
	StuckPod            Reason = "StuckPod"
	CertificateExpiring Reason = "CertificateExpiring"
	MissingCopy         Reason = "MissingCopy"
	EditedOriginal      Reason = "EditedOriginal"
	UnknownUse          Reason = "UnknownUse"
	BlocksNamespace     Reason = "BlocksNamespace"
	PublishFailed       Reason = "PublishFailed"
	CANotPublished      Reason = "CANotPublished"
	CANotShared         Reason = "CANotShared"
	CertificateGone     Reason = "CertificateGone"
	HistoryLost         Reason = "HistoryLost"
)

// What was done.
const (
	Rolled      Reason = "Rolled"
	RolledBack  Reason = "RolledBack"
	PodDeleted  Reason = "PodDeleted"
	Revoked     Reason = "Revoked"
	Collected   Reason = "Collected"
	Restored    Reason = "Restored"
	CAPublished Reason = "CAPublished"
	CAShared    Reason = "CAShared"
)

// IsOftenBrief reports whether an ordinary deploy shows the problem for a
// moment, so that it is worth an Event only if it lasts.
func (r Reason) IsOftenBrief() bool {
	return slices.Contains([]Reason{StalePods, StuckPod, MissingCopy, EditedOriginal, FollowedNotFound, BlocksNamespace, OriginalGone, PausedByReloader}, r)
}

// State is what users see of the reasons that call for the same action: in status, as the
// reason of an Event, and as a label of a metric. The message beside it has the particulars.
type State struct {
	Name string
	// Meaning and Action are for the manual.
	Meaning, Action string
	Reasons         []Reason
}

// States has each wait and each problem once.
var States = []State{
	{"Queued", "A roll awaits its turn: the debounce, a check, an earlier stage, a rollout or `--max-in-flight`", "Nothing. If it lasts, see that a controller runs",
		[]Reason{AwaitingSync, AwaitingRollout, Debouncing, Queued, AwaitingCheck, AwaitingStage, PausePeriod}},
	{"OutsideWindow", "Its window is closed", "Wait, or `sync --force`", []Reason{OutsideWindow}},
	{"Paused", "The workload or its namespace is paused", "`resume`, or after Reloader's pause `kubectl rollout resume`", []Reason{Paused, NamespacePaused, PausedByReloader}},
	{"Halted", "A reader or a check failed on this value", "Write a good one, or `retry`", []Reason{Halted}},
	{"Behind", "Someone undid the roll", "Write a good value, or `retry`", []Reason{Behind}},
	{"RevokedValue", "A revoked value is back", "Write a new one", []Reason{RevokedValue}},
	{"CheckFailed", "A check cannot run, or fails on the old value too", "Mend it, the server or the value", []Reason{CheckFailed}},
	{"RollFailed", "Pods fail or are stuck, and no value is blamed", "Mend the workload, or `undo`", []Reason{RollFailed}},
	{"Looping", "An object changes at each start, or too fast to soak", "Add it to `keyturn.dev/ignore`", []Reason{Looping}},
	{"StalePods", "Pods lack the current value, and nothing is bringing it", "Replace them, as the message says",
		[]Reason{StalePods, StuckPod, NothingRestarted, PatchIgnored, EditedOriginal}},
	{"BadCertificate", "A certificate is invalid, expiring, untrusted, unpublished or no longer renewed", "See to its issuer or its renewal",
		[]Reason{InvalidCertificate, UntrustedLeaf, CertificateExpiring, CertificateGone, CANotPublished, CANotShared}},
	{"NotFound", "An object or a required key is missing", "Bring it back, or correct the name", []Reason{WouldNotStart, OriginalGone, FollowedNotFound}},
	{"MissingCopy", "A copy in use is gone", "Restart no pod. `sync`, or for the filter's copy apply the manifests again", []Reason{MissingCopy}},
	{"NotBound", "Pods did not get their pins", "Mend admission", []Reason{NotBound}},
	{"NotPinned", "An object cannot be copied", "Lift the quota or the rule", []Reason{NotPinned}},
	{"BadAnnotation", "An annotation is malformed, or does nothing", "Correct or remove it", []Reason{BadAnnotation, CannotFollow, NoEquivalent}},
	{"SyncFailed", "keyturn cannot read or write something, or its state was damaged", "Check its rights and quotas",
		[]Reason{SyncFailed, PublishFailed, NamespaceUnreadable, NoBaseline, BadBaseline, BadRecord, HistoryLost, UnknownUse, BlocksNamespace}},
}

// Name returns that of the reason's State. What was done has its own.
func (r Reason) Name() string {
	if i := slices.IndexFunc(States, func(s State) bool { return slices.Contains(s.Reasons, r) }); i >= 0 {
		return States[i].Name
	}
	return string(r)
}
