package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Argo CD requires this user of a sidecar. The controller runs as any.
const user = "999:999"

// build returns an index with an image for each architecture.
func build(ctx context.Context, o options, progress io.Writer) (v1.ImageIndex, error) {
	base, err := newLayer([]entry{
		directory("etc"), directory("etc/ssl"), directory("etc/ssl/certs"),
		{rootsFile, 0o644, roots()},
		{path: "tmp/", mode: 0o1777},
	})
	if err != nil {
		return nil, err
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, arch := range o.architectures {
		files, err := compile(ctx, o.source, arch, progress)
		if err != nil {
			return nil, err
		}
		top, err := newLayer(append([]entry{directory("usr"), directory("usr/local"), directory(programDir)}, files...))
		if err != nil {
			return nil, err
		}
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := newImage(o, platform, base, top)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, ctx.Err()
}

func newImage(o options, platform v1.Platform, layers ...v1.Layer) (v1.Image, error) {
	created := v1.Time{Time: o.created}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: user,
			Env:  []string{"PATH=/" + programDir},
			Cmd:  []string{"keyturn-controller"},
			Labels: map[string]string{
				"org.opencontainers.image.title":   "keyturn",
				"org.opencontainers.image.version": o.version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	var additions []mutate.Addendum
	for _, layer := range layers {
		additions = append(additions, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make image"}})
	}
	return mutate.Append(image, additions...)
}

// newLayer compresses once. Given a plain tar, the library would do so at each read.
func newLayer(entries []entry) (v1.Layer, error) {
	var blob bytes.Buffer
	compressor := gzip.NewWriter(&blob)
	if err := writeTar(compressor, entries); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(blob.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}
