package patches

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// retention has the annotations that tell each host not to prune an old copy.
var retention = []struct{ host, key, value string }{
	// Without IgnoreExtraneous, a kept copy would leave the app OutOfSync.
	{config.RetainArgoCD, "argocd.argoproj.io/compare-options", "IgnoreExtraneous"},
	{config.RetainArgoCD, "argocd.argoproj.io/sync-options", "Prune=false"},
	{config.RetainFlux, "kustomize.toolkit.fluxcd.io/prune", "disabled"},
	{config.RetainHelm, marks.HelmResourcePolicy, marks.HelmKeep},
}

// fluxSubstitute can stop Flux from replacing ${VAR}. A ConfigMap's copy is plain
// text, so it needs the same protection as its original.
const fluxSubstitute = "kustomize.toolkit.fluxcd.io/substitute"

// A copy inherits what tells a tool to keep off its original, or that tool would
// take the copy in its place.
var (
	optOutAnnotations = []string{"flagger.app/config-tracking", "avp.kubernetes.io/ignore"}
	optOutLabels      = []string{"velero.io/exclude-from-backup"}
)

// copyOf builds the immutable copy. It inherits little, because discovery labels
// and replication annotations would make other controllers see the Secret twice.
func copyOf(d *plan.Decision, c config.Config) *stream.Node {
	content := d.Content()
	data, binaryData := dataOf(content.Content)
	return stream.Mapping(
		text("apiVersion", "v1"),
		text("kind", string(d.Kind)),
		stream.With("metadata", stream.Mapping(
			text("name", d.Copy),
			text("namespace", d.Object().Namespace),
			stream.With("labels", labelsOf(d.Object(), c)),
			stream.With("annotations", annotationsOf(d, c)),
		)),
		stream.With("immutable", stream.Bool(true)),
		text("type", content.Type),
		stream.With("data", data),
		stream.With("binaryData", binaryData),
	)
}

// text returns an entry that is left out if the value is empty.
func text(key, value string) stream.Entry {
	if value == "" {
		return stream.Entry{}
	}
	return stream.With(key, stream.String(value))
}

func labelsOf(original *stream.Object, c config.Config) *stream.Node {
	var labels []stream.Entry
	for key, value := range original.Labels() {
		isInherited := strings.HasPrefix(key, "app.kubernetes.io/") || key == "helm.sh/chart" || slices.Contains(optOutLabels, key) || slices.Contains(c.CopyLabels, key)
		if isInherited && key != marks.Pinned {
			labels = append(labels, stream.With(key, stream.String(value)))
		}
	}
	return stream.Mapping(append(labels, text(marks.Pinned, "true"))...)
}

func annotationsOf(d *plan.Decision, c config.Config) *stream.Node {
	original := d.Object()
	var unscanned []marks.Consumer
	for _, w := range d.Readers {
		if !w.Scanned {
			unscanned = append(unscanned, marks.Consumer{GroupKind: w.GroupKind, Name: w.Name})
		}
	}
	annotations := []stream.Entry{text(marks.Source, d.Name), text(marks.Consumers, marks.FormatConsumers(unscanned))}
	for _, r := range retention {
		if slices.Contains(c.Retain, r.host) {
			annotations = append(annotations, text(r.key, r.value))
		}
	}
	for _, key := range optOutAnnotations {
		annotations = append(annotations, text(key, original.Annotation(key)))
	}
	if d.Kind == refs.ConfigMap && (original.Annotation(fluxSubstitute) == "disabled" || original.Label(fluxSubstitute) == "disabled") {
		annotations = append(annotations, text(fluxSubstitute, "disabled"))
	}
	return stream.Mapping(append(annotations, text(inventory.SyncWave, waveOf(d)), text(stream.HelmFilename, original.Annotation(stream.HelmFilename)))...)
}

// waveOf returns the earliest sync wave of the original and its readers. An
// original from an earlier sync serves a reader in any wave, but a copy is new
// with each change, and Argo CD would wait for the reader before it made the copy.
func waveOf(d *plan.Decision) string {
	wave := inventory.Wave(d.Object())
	for _, w := range d.Readers {
		wave = min(wave, inventory.Wave(w.Object))
	}
	if stated := d.Annotation(inventory.SyncWave); wave == 0 && stated == "0" {
		return stated
	}
	return inventory.WaveText(wave)
}

// dataOf returns nil for a field that would be empty.
func dataOf(content copies.Content) (data, binaryData *stream.Node) {
	var entries, binaryEntries []stream.Entry
	for _, key := range slices.Sorted(maps.Keys(content.Data)) {
		value := content.Data[key]
		name, isBinary := strings.CutPrefix(key, copies.BinaryPrefix)
		if isBinary || content.Kind == refs.Secret {
			value = base64.StdEncoding.EncodeToString([]byte(value))
		}
		if isBinary && content.Kind == refs.ConfigMap {
			binaryEntries = append(binaryEntries, stream.With(name, stream.String(value)))
		} else {
			entries = append(entries, stream.With(key, stream.String(value)))
		}
	}
	if entries != nil {
		data = stream.Mapping(entries...)
	}
	if binaryEntries != nil {
		binaryData = stream.Mapping(binaryEntries...)
	}
	return data, binaryData
}
