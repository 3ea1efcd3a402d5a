package controller

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/kube"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Options are the controller's flags.
type Options struct {
	// Namespaces is empty for all.
	Namespaces []string
	DryRun     bool
	Resync     time.Duration
	WarnAfter  time.Duration

	Debounce time.Duration
	Roll     roll.Policy
	Limits   roll.Limits

	Collect bool
	GC      gc.Policy
	Grace   time.Duration
	Protect bool

	MetricsAddress, HealthAddress string
	LeaderElect                   bool
	LeaseName, LeaseNamespace     string
}

// DefaultOptions returns the flags' defaults.
func DefaultOptions() Options {
	return Options{
		Resync: 30 * time.Minute, WarnAfter: 5 * time.Minute,
		Debounce: 5 * time.Second, Roll: roll.DefaultPolicy, Limits: roll.DefaultLimits,
		Collect: true, GC: gc.DefaultPolicy, Grace: 10 * time.Minute,
		MetricsAddress: ":8080", HealthAddress: ":8081", LeaseName: "keyturn-controller",
	}
}

// minResync keeps a slip of the unit from having the cluster listed without pause.
const minResync = 2 * time.Second

// Validate names each flag that cannot work. Negative numbers are the caller's to refuse.
func (o Options) Validate() error {
	var errs []error
	for _, namespace := range o.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			errs = append(errs, fmt.Errorf("--namespaces: %q cannot be the name of a namespace; leave the flag out for all", namespace))
		}
	}
	if o.Resync < minResync {
		errs = append(errs, fmt.Errorf("--resync is %s; give at least %s", o.Resync, minResync))
	}
	return errors.Join(errs...)
}

// Rights returns what the controller needs in each namespace that it serves.
func Rights(o Options) []kube.Right {
	var rights []kube.Right
	need := func(kind string, verbs ...string) {
		for _, verb := range verbs {
			rights = append(rights, kube.Right{Verb: verb, Resource: cluster.KindNamed(kind).Resource().GroupResource()})
		}
	}
	write := func(kind string, verbs ...string) {
		if !o.DryRun {
			need(kind, verbs...)
		}
	}
	for _, kind := range cluster.HolderKinds {
		need(kind.Kind, "list", "watch")
		if kind.Followed() {
			need(kind.Kind, "get")
			write(kind.Kind, "patch")
		}
	}
	for _, kind := range cluster.ObjectKinds {
		need(string(kind), "get", "list", "watch")
		write(string(kind), "create", "patch")
		if kind == refs.Secret || o.Collect {
			write(string(kind), "delete")
		}
	}
	need("Namespace", "get")
	write("Event", "create", "patch")
	return rights
}
