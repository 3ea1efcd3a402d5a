package argocd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"keyturn.dev/keyturn/render"
)

// skipMarker, anywhere in a file, makes Argo CD pass over it.
const skipMarker = "+argocd:skip-file-rendering"

// readDirectory picks the files that Argo CD's directory source would.
func readDirectory(app App) (rendering, error) {
	recurse := app.params.recurse != nil && *app.params.recurse
	var result rendering
	err := filepath.WalkDir(app.dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return app.repo.pathError(path, err)
		case entry.IsDir() && entry.Name() == ".git":
			return filepath.SkipDir
		case entry.IsDir(), path == filepath.Join(app.dir, configFile):
			return nil
		case filepath.Dir(path) != app.dir && !recurse:
			// An app that had directory.recurse would lose these objects to a prune.
			if app.params.recurse == nil && len(result.warnings) == 0 && isManifest(app.repo, path) {
				result.warnings = append(result.warnings, fmt.Sprintf(`%s is in a subdirectory, and is not read; `+
					`set the parameter "recurse" to "true", or to "false" if that is intended`, app.repo.name(path)))
			}
			return nil
		}
		data, err := readManifest(app.repo, path)
		if data != nil {
			result.inputs = append(result.inputs, render.Input{Name: app.repo.name(path), Data: data})
		}
		return err
	})
	return result, err
}

func isManifest(repo repository, path string) bool {
	data, err := readManifest(repo, path)
	return err == nil && data != nil
}

// readManifest returns nil for a file that is something else.
func readManifest(repo repository, path string) ([]byte, error) {
	ext := filepath.Ext(path)
	if !slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, ext) {
		return nil, nil
	}
	data, err := repo.readFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) {
		return nil, nil // A symlink to nothing, or to a directory.
	}
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, repo.pathError(path, err)
	}
	if bytes.Contains(text, []byte(skipMarker)) {
		return nil, nil
	}
	if ext == ".jsonnet" {
		return nil, fmt.Errorf("%s: keyturn-argocd does not evaluate Jsonnet, and its objects would be pruned; "+
			"commit its output instead, or keep this app on Argo CD's own directory source", repo.name(path))
	}
	count, err := countObjects(text)
	if err != nil && (count > 0 || looksLikeManifest(text)) {
		return nil, fmt.Errorf("%s: %w", repo.name(path), err)
	}
	if count == 0 {
		return nil, nil
	}
	return text, nil
}

var manifestKeys = []*regexp.Regexp{
	regexp.MustCompile(`apiVersion"?\s*:`), regexp.MustCompile(`kind"?\s*:`), regexp.MustCompile(`metadata"?\s*:`),
}

// looksLikeManifest tells a broken manifest from, say, a values file.
func looksLikeManifest(text []byte) bool {
	return !slices.ContainsFunc(manifestKeys, func(key *regexp.Regexp) bool { return !key.Match(text) })
}
