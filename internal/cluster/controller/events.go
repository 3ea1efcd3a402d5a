package controller

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// events tells of what happens, in the log and as Events.
type events struct {
	log *slog.Logger
	// recorder is nil in a dry run.
	recorder record.EventRecorder
}

func newEvents(ctx context.Context, config *rest.Config, log *slog.Logger, dryRun bool) (*events, error) {
	if dryRun {
		return &events{log: log}, nil
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	client, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.Events("")})
	return &events{log: log, recorder: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: marks.FieldManager})}, nil
}

func (e *events) normal(object cluster.Identity, reason, message string) {
	e.log.Info(message, "reason", reason, "namespace", object.Namespace, "object", object.String())
	e.record(object, corev1.EventTypeNormal, reason, message)
}

func (e *events) warn(object cluster.Identity, reason, message string) {
	e.log.Warn(message, "reason", reason, "namespace", object.Namespace, "object", object.String())
	e.record(object, corev1.EventTypeWarning, reason, message)
}

// failed leaves the logging to the loop, which retries.
func (e *events) failed(object cluster.Identity, reason string, err error) {
	e.record(object, corev1.EventTypeWarning, reason, err.Error())
}

func (e *events) record(object cluster.Identity, eventType, reason, message string) {
	if e.recorder != nil {
		e.recorder.Event(&corev1.ObjectReference{
			APIVersion: cluster.KindNamed(object.Kind).APIVersion(), Kind: object.Kind,
			Namespace: object.Namespace, Name: object.Name, UID: object.UID,
		}, eventType, reason, message)
	}
}

// raiseNew warns of the problems that were not there before, and returns all.
func (e *events) raiseNew(before, now []cluster.Problem) []cluster.Problem {
	for _, p := range now {
		if !slices.ContainsFunc(before, func(old cluster.Problem) bool { return old.Object.UID == p.Object.UID && old.Message == p.Message }) {
			e.warn(p.Object, string(p.Reason), p.Message)
		}
	}
	return now
}

// findings warns of a problem once it has lasted, since most show for a moment
// in any ordinary rollout.
type findings struct {
	// due is when each is to be raised, and zero once it has been.
	due map[finding]time.Time
}

type finding struct {
	object types.UID
	reason cluster.Reason
}

// raise returns when the next problem will have lasted, or zero.
func (f *findings) raise(e *events, problems []cluster.Problem, after time.Duration, now time.Time) (next time.Time) {
	due := map[finding]time.Time{}
	for _, p := range problems {
		key := finding{p.Object.UID, p.Reason}
		at, known := f.due[key]
		if !known {
			at = now.Add(after)
		}
		if !at.IsZero() && !now.Before(at) {
			e.warn(p.Object, string(p.Reason), p.Message)
			at = time.Time{}
		}
		due[key], next = at, earliest(next, at)
	}
	f.due = due
	return next
}
