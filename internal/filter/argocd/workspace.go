package argocd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// workspace is a private directory for one render. It holds all that Helm
// writes, so that the checkout stays as it is.
type workspace struct{ dir string }

const workspacePrefix = "keyturn-argocd-render-"

func newWorkspace() (workspace, error) {
	removeAbandonedWorkspaces()
	dir, err := os.MkdirTemp("", workspacePrefix)
	if err == nil {
		dir, err = realPath(dir)
	}
	if err != nil {
		return workspace{}, fmt.Errorf("rendering a chart needs a writable /tmp or TMPDIR: %w", err)
	}
	return workspace{dir}, nil
}

// removeAbandonedWorkspaces cleans up after renders that Argo CD killed at its
// timeout, which would otherwise fill the sidecar's /tmp.
func removeAbandonedWorkspaces() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), workspacePrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			workspace{filepath.Join(os.TempDir(), entry.Name())}.remove()
		}
	}
}

func (w workspace) remove() { _ = os.RemoveAll(w.dir) }

func (w workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w workspace) repositoryConfig() string { return w.path("repositories.yaml") }

// writeValues gives each layer a file with a plain name. Helm splits a path at
// commas, and takes some paths for a URL or for stdin.
func (w workspace) writeValues(layers []valuesLayer) ([]string, error) {
	paths := make([]string, len(layers))
	for i, layer := range layers {
		paths[i] = w.path(fmt.Sprintf("values-%d.yaml", i))
		if err := os.WriteFile(paths[i], layer.data, 0o600); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// copyChart copies the chart in dir, for Helm to write into. The rest of the
// repository is linked around the copy, where file:// dependencies expect it.
func (w workspace) copyChart(repo repository, dir string) (string, error) {
	root := w.path("checkout")
	inCopy := func(path string) string { return filepath.Join(root, strings.TrimPrefix(path, repo.root)) }
	if err := os.MkdirAll(inCopy(dir), 0o700); err != nil {
		return "", err
	}
	for child := dir; child != repo.root; child = filepath.Dir(child) {
		entries, err := os.ReadDir(filepath.Dir(child))
		if err != nil {
			return "", err
		}
		for _, entry := range entries {
			if sibling := filepath.Join(filepath.Dir(child), entry.Name()); sibling != child {
				if err := os.Symlink(sibling, inCopy(sibling)); err != nil {
					return "", err
				}
			}
		}
	}

	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		// Helm writes to charts/ and the lock file, so no link may stay at the top.
		path := filepath.Join(dir, entry.Name())
		resolved, err := repo.resolve(path)
		if entry.Name() == ".git" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = copyTree(resolved, inCopy(path))
		}
		if err != nil {
			return "", err
		}
	}
	return inCopy(dir), nil
}

// copyTree copies a file or a directory. A symlink in it becomes a link to the original.
func copyTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, 0o700)
		case !entry.Type().IsRegular():
			return os.Symlink(path, target)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(target, data, 0o600)
	})
}
