package argocd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// repository confines reads to a checkout. Beside it in the sidecar are other
// projects' checkouts, the hash key and chart repositories' credentials.
type repository struct {
	// root is absolute, and has no symlinks in it.
	root string
	// part is root's own path in the repository. It is empty unless the
	// repo-server has --plugin-use-manifest-generate-paths, and sent only that.
	part string
}

// outsideError is the refusal of a path that leaves the checkout.
type outsideError struct {
	path string
	// part is set when the path is in the repository, but was not sent.
	part string
}

func (e outsideError) Error() string {
	if e.part != "" {
		return fmt.Sprintf("%s is not among the files that the plugin got: with --plugin-use-manifest-generate-paths the repo-server "+
			"sent only %s; add it to the Application's annotation argocd.argoproj.io/manifest-generate-paths", e.path, e.part)
	}
	return fmt.Sprintf("%s leads outside the repository; commit what it points to, and use a path inside", e.path)
}

// name is a path as seen from the repository's root, which is how a message
// refers to it: root itself is a temporary directory.
func (r repository) name(path string) string {
	if rel, err := filepath.Rel(r.root, path); err == nil {
		return filepath.ToSlash(filepath.Join(r.part, rel))
	}
	return path
}

// path is the reverse of name.
func (r repository) path(name string) string {
	if rel, err := filepath.Rel(r.part, name); err == nil {
		name = rel
	}
	return filepath.Join(r.root, name)
}

func (r repository) contains(path string) bool {
	rel, err := filepath.Rel(r.root, path)
	return err == nil && filepath.IsLocal(rel)
}

// resolve follows the symlinks in an absolute path, and refuses one that ends outside.
func (r repository) resolve(path string) (string, error) {
	// Checked before the disk is, so that errors do not tell what exists outside.
	if !r.contains(path) {
		if name := r.name(path); filepath.IsLocal(name) {
			return "", outsideError{path: name, part: r.part}
		}
		return "", outsideError{path: r.name(path)}
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", r.pathError(path, err)
	}
	if !r.contains(resolved) {
		return "", outsideError{path: r.name(path)}
	}
	return resolved, nil
}

func (r repository) readFile(path string) ([]byte, error) {
	resolved, err := r.resolve(path)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(resolved)
	if err != nil {
		return nil, r.pathError(path, err)
	}
	return data, nil
}

// pathError restates err for the path as the user wrote it.
func (r repository) pathError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", r.name(path), err)
}

// checkTree refuses a directory from which any symlink leads outside, at any
// depth and through other symlinks. Helm's loader follows them all.
func (r repository) checkTree(dir string) error {
	seen := map[string]bool{}
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		resolved, err := r.resolve(queue[0])
		if errors.Is(err, fs.ErrNotExist) && queue[0] != dir {
			continue // A dangling link gives Helm nothing to read.
		}
		if err != nil {
			return err
		}
		if seen[resolved] {
			continue
		}
		seen[resolved] = true
		err = filepath.WalkDir(resolved, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return r.pathError(path, err)
			}
			if entry.Type()&fs.ModeSymlink != 0 {
				queue = append(queue, path)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func realPath(path string) (string, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// exists counts a dangling symlink too, so that it is reported rather than passed over.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[") }

// glob expands an absolute pattern in Argo CD's order, and gives fs.ErrNotExist if
// nothing matches. It follows no link out of the checkout.
func (r repository) glob(pattern string) ([]string, error) {
	root, err := os.OpenRoot(r.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	relative, err := filepath.Rel(r.root, pattern)
	if err != nil {
		return nil, err
	}
	matches, err := doublestar.Glob(root.FS(), filepath.ToSlash(relative))
	if err == nil && matches == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, r.pathError(pattern, err)
	}
	for i, match := range matches {
		matches[i] = filepath.Join(r.root, match)
	}
	return matches, nil
}
