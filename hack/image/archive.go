package main

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// writeArchive writes an OCI image layout as a tar. As `docker save` does, it adds
// a manifest.json over the same blobs, for the tools that read only Docker's format.
func writeArchive(w io.Writer, index v1.ImageIndex, tag name.Tag) error {
	top, err1 := partial.Descriptor(index)
	raw, err2 := index.RawManifest()
	listed, err3 := index.IndexManifest()
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	stored := blobs{blobPath(top.Digest): raw}
	var forDocker tarball.Manifest
	for _, child := range listed.Manifests {
		image, err := index.Image(child.Digest)
		if err != nil {
			return err
		}
		described, err := stored.addImage(child.Digest, image)
		if err != nil {
			return err
		}
		// Docker's format has no index, so there a tag names one architecture.
		described.RepoTags = []string{tag.Name()}
		if len(listed.Manifests) > 1 {
			described.RepoTags[0] += "-" + child.Platform.Architecture
		}
		forDocker = append(forDocker, described)
	}

	top.Annotations = map[string]string{"org.opencontainers.image.ref.name": tag.TagStr(), "io.containerd.image.name": tag.Name()}
	indexJSON, err1 := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{*top}})
	manifestJSON, err2 := json.Marshal(forDocker)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	entries := []entry{
		{"oci-layout", 0o644, []byte(`{"imageLayoutVersion":"1.0.0"}`)},
		{"index.json", 0o644, indexJSON},
		{"manifest.json", 0o644, manifestJSON},
		directory("blobs"), directory("blobs/sha256"),
	}
	for _, path := range slices.Sorted(maps.Keys(stored)) {
		entries = append(entries, entry{path, 0o644, stored[path]})
	}
	return writeTar(w, entries)
}

// blobs maps a path in the archive to its content.
type blobs map[string][]byte

func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

// addImage stores an image's manifest, config and layers, and says where.
func (b blobs) addImage(digest v1.Hash, image v1.Image) (tarball.Descriptor, error) {
	manifest, err1 := image.Manifest()
	raw, err2 := image.RawManifest()
	config, err3 := image.RawConfigFile()
	layers, err4 := image.Layers()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return tarball.Descriptor{}, err
	}
	described := tarball.Descriptor{Config: blobPath(manifest.Config.Digest)}
	b[blobPath(digest)], b[described.Config] = raw, config
	for i, layer := range layers {
		content, err := layer.Compressed()
		if err != nil {
			return described, err
		}
		path := blobPath(manifest.Layers[i].Digest)
		b[path], err = io.ReadAll(content)
		if err := errors.Join(err, content.Close()); err != nil {
			return described, err
		}
		described.Layers = append(described.Layers, path)
	}
	return described, nil
}
