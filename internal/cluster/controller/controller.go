// Package controller runs sync and gc continuously. It has three loops: rolls
// for each workload, publishing for each CA Secret, and a sweep of each
// namespace that protects and collects copies and raises what status shows.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"keyturn.dev/keyturn/internal/cluster/kube"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/shared/version"
)

// Run returns when ctx ends, or when leadership is lost.
func Run(ctx context.Context, config *rest.Config, options Options, log *slog.Logger) error {
	if options.DryRun {
		log = log.With("dryRun", true)
	}
	ctrllog.SetLogger(logr.FromSlogHandler(log.Handler()))
	klog.SetSlogLogger(log)

	client, err := kube.New(config)
	if err != nil {
		return err
	}
	cache, err := client.NewCache(kube.CacheOptions{
		Namespaces: options.scopes(), Resync: options.Resync, Needs: needs,
		OnError: func(err error) { log.Error("cannot watch", "error", err) },
	})
	if err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.HealthAddress,
		LeaderElection:                options.LeaderElect,
		LeaderElectionID:              options.LeaseName,
		LeaderElectionNamespace:       options.LeaseNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return err
	}
	events, err := newEvents(ctx, config, log, options.DryRun)
	if err != nil {
		return err
	}
	c := &controller{
		options: options, log: log, cache: cache, events: events, heard: make(chan struct{}),
		ops: &ops.Ops{Client: client, DryRun: options.DryRun, Roll: options.Roll, GC: options.GC},
	}
	c.rolls, c.publishing, c.sweeps = newRolls(c), newPublishing(c), newSweeps(c)
	c.metrics = newMetrics(c)
	err = errors.Join(
		c.metrics.register(),
		c.rolls.loop.addTo(mgr), c.publishing.loop.addTo(mgr), c.sweeps.loop.addTo(mgr),
		mgr.Add(everyReplica(func(ctx context.Context) { cache.Run(ctx) })),
		mgr.Add(everyReplica(c.checkRights)),
		mgr.Add(manager.RunnableFunc(c.lead)),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("watches", func(*http.Request) error { return errors.Join(cache.Unlisted("")...) }),
	)
	if err != nil {
		return err
	}
	log.Info("starting", "version", version.String(), "namespaces", options.Namespaces)
	return mgr.Start(ctx)
}

type controller struct {
	options Options
	log     *slog.Logger
	ops     *ops.Ops
	cache   *kube.Cache
	events  *events
	metrics *metrics
	// heard is closed once the loops know of all that was there at the start.
	heard chan struct{}

	rolls      *rolls
	publishing *publishing
	sweeps     *sweeps
}

// lead feeds the loops for as long as this replica is the leader.
func (c *controller) lead(ctx context.Context) error {
	if err := c.cache.Notify(ctx, kube.Handlers{Meta: c.objectChanged, Holder: c.holderChanged}); err != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot watch: %w", err)
	}
	close(c.heard)
	for pauses := time.Tick(pausePoll); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-pauses:
			c.rolls.resumeUnpaused(ctx)
		}
	}
}

// checkRights names a missing right at the start, not at the first renewal.
func (c *controller) checkRights(ctx context.Context) {
	for _, namespace := range c.options.scopes() {
		for _, right := range Rights(c.options) {
			err := c.ops.Client.CheckRight(ctx, right, namespace)
			if ctx.Err() != nil {
				return
			}
			var missing *kube.MissingRight
			if errors.As(err, &missing) {
				c.log.Error("a right is missing", "error", err)
			} else if err != nil {
				c.log.Warn("rights are not checked", "error", err)
				return
			}
		}
	}
}

func (o Options) scopes() []string {
	if len(o.Namespaces) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(o.Namespaces)))
}

// everyReplica runs whether or not this replica leads, so that one on standby
// is ready to take over.
type everyReplica func(context.Context)

func (everyReplica) NeedLeaderElection() bool { return false }

func (run everyReplica) Start(ctx context.Context) error {
	run(ctx)
	return nil
}
