package cluster

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Pod is what keyturn needs of one. Its times are to the second.
type Pod struct {
	Identity
	Template Template
	Settings Settings
	// Revision is the hash by which its owner tells its templates apart, or "".
	Revision string
	Created  time.Time
	// Started is when its oldest running container started, or zero if none runs.
	Started time.Time
	// LastStarted is the latest moment at which it can have read a value: when it
	// was created, or when any container of it last started.
	LastStarted time.Time
	// ReadySince is zero unless it is Ready.
	ReadySince time.Time
	// UnreadySince is zero unless it has been Ready, and is no longer.
	UnreadySince time.Time
	// Restarts is the count of the container that has had the most.
	Restarts int
	Fault    PodFault
	// Finished means that it will not start again.
	Finished bool
}

// PodFault is why a pod does not run, in the kubelet's or the scheduler's words.
type PodFault string

// The values of PodFault.
const (
	NoFault       PodFault = ""
	CrashLoop     PodFault = "CrashLoopBackOff"
	ConfigError   PodFault = "CreateContainerConfigError"
	ImagePull     PodFault = "ImagePullBackOff"
	Unschedulable PodFault = "Unschedulable"
)

// PodPast is how far a pod had come at an earlier moment.
type PodPast int

// The values of PodPast.
const (
	// PastUnknown means that the API server no longer knows.
	PastUnknown PodPast = iota
	NotCreated
	NotStarted
	HadStarted
)

// FirstStart returns when the pod began to run on what it holds, or zero if it has not.
func (p *Pod) FirstStart() time.Time {
	if p.Started.IsZero() && p.LastStarted.After(p.Created) {
		return p.LastStarted
	}
	return p.Started
}

// Ready reports whether the pod is.
func (p *Pod) Ready() bool { return !p.ReadySince.IsZero() }

// IsUnbound reports whether the pod has a pin for an object, and reads the original all the same.
func (p *Pod) IsUnbound(original marks.Name) bool {
	pinned, hasPin := p.Template.Pins.Copy(original)
	reads := func(name marks.Name) bool {
		return slices.ContainsFunc(p.Template.Refs, func(ref Ref) bool { return ref.ID == name && !ref.Kubelet })
	}
	return hasPin && reads(original) && !reads(pinned)
}

// HasUnbound reports whether admission passed over any of the pod's pins.
func (p *Pod) HasUnbound() bool { return slices.ContainsFunc(p.Template.Pins.Names(), p.IsUnbound) }

// Failing reports whether the pod has a fault that a bad value can cause.
func (p *Pod) Failing() bool { return p.Fault == CrashLoop || p.Fault == ConfigError }

func podOf(object *unstructured.Unstructured) *Pod {
	root, labels := refs.Object(object.Object), object.GetLabels()
	status := root.Get("status")
	phase := status.Get("phase").Text()
	p := &Pod{
		Identity: identityOf("v1", refs.Pod.Kind, object), Template: templateOf(root), Settings: settingsOf(object),
		Revision: cmp.Or(labels["controller-revision-hash"], labels["rollouts-pod-template-hash"], labels["pod-template-hash"]),
		Created:  object.GetCreationTimestamp().UTC(), Finished: phase == "Succeeded" || phase == "Failed",
	}
	p.LastStarted = p.Created
	for _, condition := range status.Get("conditions").Items() {
		switch name := condition.Get("type").Text(); {
		case name == "Ready" && condition.Get("status").Text() == "True":
			p.ReadySince = Latest(p.Created, timeOf(condition.Get("lastTransitionTime")))
		case name == "Ready":
			p.UnreadySince = timeOf(condition.Get("lastTransitionTime"))
		case name == "PodScheduled" && condition.Get("status").Text() == "False":
			p.Fault = Unschedulable
		}
	}
	containers := status.Get("containerStatuses").Items()
	for _, container := range containers {
		p.Started = Earliest(p.Started, timeOf(container.Get("state", "running", "startedAt")))
	}
	// Until it is first Ready, that condition keeps the time at which the kubelet took it on.
	if p.Started.IsZero() || !p.UnreadySince.After(p.Started) {
		p.UnreadySince = time.Time{}
	}
	for _, container := range slices.Concat(status.Get("initContainerStatuses").Items(), containers) {
		for _, state := range [][]string{{"state", "running"}, {"state", "terminated"}, {"lastState", "terminated"}} {
			p.LastStarted = Latest(p.LastStarted, timeOf(container.Get(state...).Get("startedAt")))
		}
		restarts, _ := strconv.Atoi(container.Get("restartCount").Text())
		if p.Restarts = max(p.Restarts, restarts); !p.Failing() {
			p.Fault = cmp.Or(faultOf(container), p.Fault)
		}
	}
	return p
}

func faultOf(container refs.Unstructured) PodFault {
	switch reason := PodFault(container.Get("state", "waiting", "reason").Text()); reason {
	case CrashLoop, ConfigError, ImagePull:
		return reason
	case "ErrImagePull", "ErrImageNeverPull", "InvalidImageName":
		return ImagePull
	case "CreateContainerError", "RunContainerError": // such as a value with a NUL in it
		return ConfigError
	}
	// For much of a crash loop the kubelet shows the last exit, and not the wait.
	exit, restarts := container.Get("state", "terminated", "exitCode"), container.Get("restartCount")
	if exit.Exists() && exit.Text() != "0" && restarts.Exists() && restarts.Text() != "0" {
		return CrashLoop
	}
	return NoFault
}

func timeOf(value refs.Unstructured) time.Time {
	at, _ := time.Parse(time.RFC3339, value.Text()) // Zero if there is none.
	return at.UTC()
}
