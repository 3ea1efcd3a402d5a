package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// parseDestination has no default registry, so that a slip cannot publish the image.
func parseDestination(text, version string) (name.Tag, error) {
	const form = "give REGISTRY/REPOSITORY or REGISTRY/REPOSITORY:TAG, such as registry.example.com/keyturn"
	if strings.Contains(text, "@") {
		// Not quoted, as what comes before the @ could be a password.
		return name.Tag{}, errors.New("PUSH can hold neither a digest nor credentials; " + form)
	}
	if strings.Contains(text, "://") {
		return name.Tag{}, fmt.Errorf("PUSH is the URL %q; %s", text, form)
	}
	tag, err := name.NewTag(text, name.WithDefaultRegistry(""), name.WithDefaultTag(version))
	if err != nil {
		return tag, fmt.Errorf("PUSH is %q: %w; %s", text, err, form)
	}
	if tag.RegistryStr() == "" {
		return tag, fmt.Errorf("PUSH is %q, which lacks a registry or a repository; %s", text, form)
	}
	return tag, nil
}

func checkPush(tag name.Tag) error {
	return explainPush(tag, remote.CheckPushPermission(tag, authn.DefaultKeychain, remote.DefaultTransport))
}

// push sets the tag last, so a push that fails leaves it as it was.
func push(ctx context.Context, tag name.Tag, index v1.ImageIndex) error {
	return explainPush(tag, remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)))
}

func explainPush(tag name.Tag, err error) error {
	if err == nil {
		return nil
	}
	refusal, answered := errors.AsType[*transport.Error](err)
	if answered && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden) {
		return fmt.Errorf("cannot push %s: %w; run `docker login %s` as someone who may push there, or set DOCKER_CONFIG to the directory of a config.json",
			tag.Name(), err, tag.RegistryStr())
	}
	return fmt.Errorf("cannot push %s: %w", tag.Name(), err)
}
