// Package plan decides what keyturn does to a stream. It changes nothing: the
// patches apply a plan, and explain and diff describe it.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/chain"
	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
)

// Options is what a plan depends on, besides the stream.
type Options struct {
	// Config wins over a Config in the stream, and Defaults loses to it.
	Config, Defaults config.Config
	HashKey          []byte
	// Helm is the one that installs the output, or "" if none is known to.
	Helm config.HelmVersion
	// Rerender is a second render of the same source, or nil.
	Rerender *stream.Stream
}

// Plan is everything that will happen to a stream.
type Plan struct {
	Stream *stream.Stream
	// Config is the result of merging all layers.
	Config config.Config
	// ConfigDocument is the Config in the stream, which is consumed; or nil.
	ConfigDocument *stream.Object
	// Inventory includes the objects of Chain.
	Inventory *inventory.Inventory
	Chain     chain.Chain
	Decisions []*Decision
	// Workloads has those that can roll.
	Workloads []*Workload
	Warnings  []string
	// TLSMode is TLSOn or TLSOff under the Config's tls.lock, else "".
	TLSMode string

	hashKey      []byte
	isForOldHelm bool
	decisions    map[*inventory.Secret]*Decision
}

// Make plans for a stream.
func Make(s *stream.Stream, opts Options) (*Plan, error) {
	p := &Plan{Stream: s, hashKey: opts.HashKey, decisions: map[*inventory.Secret]*Decision{}}
	objects, err := p.configure(opts)
	if err != nil {
		return nil, err
	}
	if p.Inventory, err = inventory.Gather(objects, s.Function, p.Config); err != nil {
		return nil, err
	}
	if err := p.addChain(objects); err != nil {
		return nil, err
	}
	p.planTLS()
	var second *inventory.Inventory
	if opts.Rerender != nil {
		if second, err = inventory.Gather(opts.Rerender.Objects, s.Function, p.Config); err != nil {
			return nil, err
		}
	}
	if err := p.decide(second); err != nil {
		return nil, err
	}
	p.planWorkloads()
	return p, nil
}

// configure merges the layers of Config, and returns the other objects.
func (p *Plan) configure(opts Options) ([]*stream.Object, error) {
	objects := make([]*stream.Object, 0, len(p.Stream.Objects))
	for _, o := range p.Stream.Objects {
		switch {
		case o.Kind == "":
			p.warnAt(o.Field, "it has no kind, so it passes unread; add apiVersion and kind, or take it out")
		case o.Group != config.Group:
			objects = append(objects, o)
		case p.ConfigDocument != nil:
			return nil, o.Errorf("this is a second Config, after the one at %s; merge the two", p.ConfigDocument.Place())
		default:
			p.ConfigDocument = o
		}
	}
	layers := []config.Config{opts.Defaults}
	for _, o := range []*stream.Object{p.ConfigDocument, p.Stream.FunctionConfig} {
		if o != nil {
			c, err := config.Decode(o)
			if err != nil {
				return nil, err
			}
			layers = append(layers, c)
		}
	}
	stated := config.Layer(append(layers, opts.Config)...)
	p.Config = config.Layer(config.Defaults(), stated)
	if stated.Retain == nil {
		p.suitHelm(opts.Helm)
	}
	return objects, nil
}

func (p *Plan) addChain(objects []*stream.Object) error {
	tls := p.Config.TLS
	if err := checkTLSIsDecided(tls); err != nil {
		return err
	}
	if tls.Enabled == nil || !*tls.Enabled || len(objects) == 0 {
		return nil
	}
	var err error
	if p.Chain, err = chain.Build(p.Inventory, p.Config); err != nil {
		return err
	}
	p.Warnings = append(p.Warnings, p.Chain.Warnings...)
	if len(p.Chain.Objects) == 0 {
		return nil
	}
	// From here on the chain is like any Certificate in the stream, as it will be in a second run.
	p.Inventory, err = inventory.Gather(slices.Concat(objects, p.Chain.Objects), p.Stream.Function, p.Config)
	return err
}

func (p *Plan) warnAt(f *stream.Field, format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf("%s: %s", f.Place(), fmt.Sprintf(format, args...)))
}

// Strictly returns the warnings as one error, or nil if there are none.
func Strictly(warnings []string) error {
	if len(warnings) == 0 {
		return nil
	}
	return fmt.Errorf("under --strict, a warning is an error:\n%s", strings.Join(warnings, "\n"))
}
