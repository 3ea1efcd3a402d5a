// Package ops does the cluster side's work: it gathers facts through package
// kube, has the pure packages decide, and writes the outcome. The controller,
// the one-shot commands and their dry runs all go through it.
package ops

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/kube"
	"keyturn.dev/keyturn/internal/cluster/roll"
)

// Ops is safe for concurrent use on different workloads and namespaces.
type Ops struct {
	Client *kube.Client
	// DryRun makes no write, and reports what it would have done as done.
	DryRun bool
	Roll   roll.Policy
	GC     gc.Policy

	// pretended maps a workload's key to the baseline that a dry run would have
	// stored, without which a dry controller would never see a change.
	pretended sync.Map
}

var conflictBackoff = wait.Backoff{Steps: 6, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.5}

// untilSettled repeats attempt, which must read afresh, while others get their
// writes in between its read and its own.
func untilSettled(attempt func() error) error {
	return retry.OnError(conflictBackoff, func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	}, attempt)
}

// isNamespaceGoing recognises the refusal to create anything in a namespace
// that is being deleted.
func isNamespaceGoing(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
