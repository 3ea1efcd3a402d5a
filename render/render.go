// Package render is keyturn's filter as a library. It points workloads at
// immutable, content-named copies of their Secrets, stamps a TLS hash on pod
// templates, and can add a cert-manager chain.
//
// [Run] filters bytes, [PostRenderer] plugs into the Helm SDK, and [Filter] into a
// kyaml pipeline. None of them reads the environment, the network or a cluster.
package render

import (
	"cmp"
	"fmt"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/patches"
)

// Input holds manifests in Data, in any form that kubectl apply -f takes. Its
// Name, such as a file's, is used in messages and may be empty.
type Input = stream.Input

// Options says how to filter. The zero value gives the defaults.
type Options struct {
	// Config wins over a Config document in the stream.
	Config Config
	// Defaults is what the host knows, such as the release and the namespace. It
	// loses to Config and to a Config document.
	Defaults Config
	// HashKey makes every hash an HMAC, so that a copy's name cannot be used to
	// test guesses at its content. If it is empty, a run that would hash a Secret
	// fails with [ErrNoHashKey], unless the Config has NoHashKey.
	HashKey []byte
	// HelmVersion is that of the Helm that installs the output, such as "3.22.1".
	// Unless the Config has Retain, a Helm that can keep old copies is told to, and
	// for any other the readers get a hash in place of copies. [PostRenderer]
	// defaults to the Helm that is linked into the program.
	HelmVersion string
	// MaxInput limits the size of the inputs, in bytes. 0 means 256 MiB.
	MaxInput int64
	// Strict makes a warning an error.
	Strict bool
	// Rerender is a second render of the same source. A Secret that differs in it
	// is left alone, with the reason "unstable".
	Rerender []Input
}

// ErrNoHashKey is in the error of a run that needs Options.HashKey or Config.NoHashKey.
var ErrNoHashKey = plan.ErrNoHashKey

// Run filters the inputs as one stream. Documents that it does not touch come out
// byte for byte, and the same input always gives the same output.
//
// With an error it returns nothing else. Neither an error nor the report ever
// holds a Secret's value.
func Run(opts Options, inputs ...Input) ([]byte, *Report, error) {
	if err := cmp.Or(config.Validate(opts.Config), config.Validate(opts.Defaults)); err != nil {
		return nil, nil, fmt.Errorf("in the Config, %w", err)
	}
	s, err := read(inputs, opts.MaxInput)
	if err != nil {
		return nil, nil, err
	}
	planning := plan.Options{Config: opts.Config, Defaults: opts.Defaults, HashKey: opts.HashKey, Helm: config.HelmVersion(opts.HelmVersion)}
	if opts.Rerender != nil {
		if planning.Rerender, err = read(opts.Rerender, opts.MaxInput); err != nil {
			return nil, nil, err
		}
	}
	p, err := plan.Make(s, planning)
	if err != nil {
		return nil, nil, err
	}
	if err := plan.Strictly(p.Warnings); err != nil && opts.Strict {
		return nil, nil, err
	}
	if err := p.CheckKey(); err != nil {
		return nil, nil, err
	}
	if err := patches.Apply(p); err != nil {
		return nil, nil, err
	}
	output, err := s.Bytes()
	if err != nil {
		return nil, nil, err
	}
	return output, newReport(p), nil
}

func read(inputs []Input, limit int64) (*stream.Stream, error) {
	limit = cmp.Or(limit, stream.DefaultMaxInput)
	left := limit
	for _, in := range inputs {
		if left -= int64(len(in.Data)); left < 0 {
			return nil, stream.TooLarge(limit)
		}
	}
	return stream.Read(inputs...)
}
