// Package patches applies a plan to its stream, one transformation in each file.
// It serves package render alone, and is not a public API.
//
// A patch states what the output must hold, and the stream records an edit only
// where the input differs. So a second run over keyturn's output edits nothing.
package patches

import (
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
)

// Apply records all of a plan's edits in its stream.
func Apply(p *plan.Plan) error {
	for _, patch := range []func(*plan.Plan) error{
		consumeConfig,
		addChain,
		stampHashes,
		pin,
		follow,
		stampTLSMode,
	} {
		if err := patch(p); err != nil {
			return err
		}
	}
	return nil
}

// consumeConfig takes the Config out: the cluster does not know its kind.
func consumeConfig(p *plan.Plan) error {
	if p.ConfigDocument != nil {
		p.ConfigDocument.Remove()
	}
	return nil
}

// setOrRemove gives a field a text, or removes the field if the text is empty.
func setOrRemove(f *stream.Field, text string, write func(string) *stream.Node) error {
	if text == "" {
		f.Remove()
		return nil
	}
	return f.Set(write(text))
}
