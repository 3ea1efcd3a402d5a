package kubelet

import (
	"cmp"
	"time"
)

// App is what a pod does with what it was started on. The zero value works: it
// has a readiness probe, and is Ready two seconds after its start.
type App struct {
	// Obstacle keeps it from starting. That ends ObstacleFor after the pod's creation, unless that is zero.
	Obstacle    Obstacle
	ObstacleFor time.Duration

	// In says which of the pod's containers do what the fields below say. The others work.
	In Role
	// NoProbe makes it Ready whenever it runs.
	NoProbe bool
	// NeverReady fails its readiness probe. ReadyAfter passes it that long after each start.
	NeverReady bool
	ReadyAfter time.Duration
	// End ends it EndAfter each start, with ExitCode.
	End      End
	EndAfter time.Duration
	ExitCode int32

	// StopsIn is how long it runs on once its pod is deleted. Zero is a second.
	StopsIn time.Duration
}

// Role is a kind of container.
type Role int

// The values of Role.
const (
	Main Role = iota
	Init
	// Sidecar is an init container whose restartPolicy is Always.
	Sidecar
)

// End is why a container stops running.
type End int

// The values of End.
const (
	RunsOn End = iota
	Exit
	OOMKill
	LivenessKill
	StartupKill
)

// Obstacle is why a container does not start.
type Obstacle int

// The values of Obstacle.
const (
	NoObstacle Obstacle = iota
	NoNode
	// NoVolume is any that shows only as ContainerCreating, such as a volume's missing Secret or key.
	NoVolume
	PullError
	// NoVariable is a missing Secret or key in env or envFrom.
	NoVariable
	// ColdCache is "failed to sync secret cache".
	ColdCache
)

// Apps that need no figure.
var (
	Works         = App{}
	NeverReady    = App{NeverReady: true}
	Unschedulable = App{Obstacle: NoNode}
	StuckCreating = App{Obstacle: NoVolume}
	NoImage       = App{Obstacle: PullError}
	Misconfigured = App{Obstacle: NoVariable}
	// Crashes is the usual answer to a wrong password.
	Crashes = Exits(2 * time.Second)
)

// Exits fails a while after each start, and never passes its readiness probe.
func Exits(after time.Duration) App {
	return App{NeverReady: true, End: Exit, EndAfter: after, ExitCode: 1}
}

// ExitsWithNoProbe fails a while after each start, and is Ready whenever it runs.
func ExitsWithNoProbe(after time.Duration) App {
	return App{NoProbe: true, End: Exit, EndAfter: after, ExitCode: 1}
}

// ReadyThenExits passes its readiness probe, and fails a while after each start.
func ReadyThenExits(after time.Duration) App { return App{End: Exit, EndAfter: after, ExitCode: 1} }

// KilledByLiveness is Ready until the kubelet kills it. An app's handling of SIGTERM makes the code 143, 137 or 0.
func KilledByLiveness(after time.Duration, code int32) App {
	return App{End: LivenessKill, EndAfter: after, ExitCode: code}
}

// KilledByStartupProbe is KilledByLiveness for an app that never counts as started, and so is never Ready.
func KilledByStartupProbe(after time.Duration, code int32) App {
	return App{End: StartupKill, EndAfter: after, ExitCode: code}
}

// OOMKilled runs out of memory a while after each start.
func OOMKilled(after time.Duration) App { return App{End: OOMKill, EndAfter: after, ExitCode: 137} }

// SlowStart is Ready only a while after each start.
func SlowStart(readyAfter time.Duration) App { return App{ReadyAfter: readyAfter} }

// SlowStop keeps a deleted pod Terminating for a while.
func SlowStop(period time.Duration) App { return App{StopsIn: period} }

// SecretCacheFails works once the node has its Secret, a while after the pod's creation.
func SecretCacheFails(period time.Duration) App { return App{Obstacle: ColdCache, ObstacleFor: period} }

// Inside moves what the app does to the pod's init containers, or to its sidecars.
func (a App) Inside(role Role) App {
	a.In = role
	return a
}

// of returns what the containers of one role do.
func (a App) of(role Role) App {
	if a.In != role {
		a = App{NoProbe: a.NoProbe, StopsIn: a.StopsIn}
	}
	if role == Init && a.End == RunsOn && !a.NeverReady {
		a.End, a.EndAfter = Exit, a.ReadyAfter
	}
	return a
}

func (a App) readyAfter() time.Duration { return cmp.Or(a.ReadyAfter, firstProbe) }
