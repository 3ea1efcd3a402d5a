package argocd

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// confinedFS is the disk as kustomize sees it: the repository and nothing else.
// A build finds directories with CleanedAbs and reads files with ReadFile.
type confinedFS struct {
	// FileSystem is empty, so that a method which is not confined here reaches nothing.
	filesys.FileSystem
	app    App
	charts *inflater

	// refusal is why the first path or chart was refused.
	refusal error
	// paths are those that were opened, in order. They are known to be no
	// values, so an error can show them.
	paths []string
	// listed holds the entries of resources and components.
	listed map[string]bool
}

func newConfinedFS(app App, charts *inflater) *confinedFS {
	return &confinedFS{FileSystem: filesys.MakeFsInMemory(), app: app, charts: charts, listed: map[string]bool{}}
}

func (c *confinedFS) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	resolved, err := c.app.repo.resolve(path)
	if c.note(path, err); err != nil {
		return "", "", err
	}
	return filesys.MakeFsOnDisk().CleanedAbs(resolved)
}

func (c *confinedFS) ReadFile(path string) ([]byte, error) {
	if manifests, isChart := c.charts.files[path]; isChart {
		return manifests, nil
	}
	data, err := c.app.repo.readFile(path)
	c.note(path, err)
	var k types.Kustomization
	if err != nil || !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) || k.Unmarshal(data) != nil {
		return data, err // kustomize reports a kustomization that it cannot read
	}
	k.FixKustomization()
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		// With a space it may be an inline manifest, and with an @ or ? a URL that has a token.
		if !strings.ContainsAny(entry, " \n@?") {
			c.listed[filepath.Join(filepath.Dir(path), entry)] = true
		}
	}
	if data, err = amend(c.app, c.charts, path, k, data); err != nil {
		c.refusal = cmp.Or(c.refusal, err)
	}
	return data, err
}

// RemoveAll is called for one thing: to clean up after a remote base. Either
// there was no git program to clone it, or the clone was outside and so refused.
func (c *confinedFS) RemoveAll(clone string) error {
	c.refusal = errGitBase
	if !strings.HasPrefix(filepath.Base(clone), "kustomize-") {
		return nil // Its placeholder for a clone that never began.
	}
	return os.RemoveAll(clone)
}

func (c *confinedFS) note(path string, err error) {
	if _, outside := errors.AsType[outsideError](err); outside && c.refusal == nil {
		c.refusal = err
	}
	// What is missing may be no path at all, but a literal listed under files.
	if err == nil || c.listed[path] || slices.Contains([]string{".yaml", ".yml", ".json", ".env"}, filepath.Ext(path)) {
		c.paths = append(c.paths, path)
	}
}

var pathLike = regexp.MustCompile(`[^\s'":,()\[\]]+`)

// blame names the last path to be opened that an error mentions.
func (c *confinedFS) blame(message string) string {
	mentioned := pathLike.FindAllString(message, -1)
	for _, path := range slices.Backward(c.paths) {
		if slices.ContainsFunc(mentioned, func(text string) bool {
			return text == path || strings.HasSuffix(path, string(filepath.Separator)+strings.TrimLeft(text, "./")) && strings.ContainsAny(text, "./")
		}) {
			return c.app.repo.name(path)
		}
	}
	return ""
}
