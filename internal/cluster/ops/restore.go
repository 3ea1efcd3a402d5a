package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/kube"
)

const (
	// Together these are within the 30 seconds that a pod has to shut down.
	lookTimeout    = 15 * time.Second
	restoreTimeout = 12 * time.Second
	restorePause   = 250 * time.Millisecond
)

// removal is a copy that has been deleted, or if not certain may have been.
type removal struct {
	backup  *kube.Backup
	certain bool
}

// lookAgain puts back the copies that something names after all. It carries on
// when ctx ends, since memory may hold the only copy.
func (o *Ops) lookAgain(ctx context.Context, removals []removal, policy gc.Policy) ([]Outcome, error) {
	if len(removals) == 0 {
		return nil, nil
	}
	ctx = context.WithoutCancel(ctx)
	backups := make([]*kube.Backup, len(removals))
	for i, r := range removals {
		backups[i] = r.backup
	}
	look, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var outcomes []Outcome
	var errs []error
	for i, v := range o.judgeAfresh(look, backups, policy) {
		restored := false
		if v.Named() {
			var err error
			if restored, err = o.restore(ctx, backups[i]); err != nil {
				errs = append(errs, fmt.Errorf("%s is deleted, %s names it, and it could not be put back; apply the manifests that made it again: %w",
					v.Copy, v.Holds[0].By, err))
				continue
			}
		}
		switch {
		case restored:
			outcomes = append(outcomes, Outcome{v, Restored})
		case v.Named():
			outcomes = append(outcomes, Outcome{v, Kept})
		case removals[i].certain:
			outcomes = append(outcomes, Outcome{v, Deleted})
		}
	}
	return outcomes, errors.Join(errs...)
}

// restore returns false if there was no need: the copy is there, or its whole
// namespace is going.
func (o *Ops) restore(ctx context.Context, backup *kube.Backup) (bool, error) {
	var last error
	timedOut := wait.PollUntilContextTimeout(ctx, restorePause, restoreTimeout, true, func(ctx context.Context) (bool, error) {
		last = o.Client.Restore(ctx, backup)
		return last == nil || apierrors.IsAlreadyExists(last) || apierrors.IsNotFound(last) || isNamespaceGoing(last), nil
	})
	if timedOut != nil {
		return false, errors.Join(last, timedOut)
	}
	return last == nil, nil
}
