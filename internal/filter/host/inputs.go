package host

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/stream"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// ReadInputs reads files, pipes and directories, and stops at limit bytes in all.
func ReadInputs(paths []string, stdin io.Reader, limit int64) ([]stream.Input, error) {
	r := reader{limit: limit, left: limit}
	for _, path := range paths {
		var err error
		if path == Stdin {
			err = r.read("", stdin)
		} else {
			err = r.readPath(path)
		}
		if bad, isPath := errors.AsType[*fs.PathError](err); isPath {
			return nil, fmt.Errorf("cannot read %s: %w; check the path and its permissions", stream.Printable(bad.Path), bad.Err)
		} else if err != nil {
			return nil, err
		}
	}
	return r.inputs, nil
}

type reader struct {
	limit, left int64
	inputs      []stream.Input
}

func (r *reader) readPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return r.readFile(path)
	}
	before := len(r.inputs)
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		isHidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return err
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case isHidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		return r.readFile(filepath.Join(path, name))
	})
	// Empty output would tell a GitOps host to prune everything.
	if err == nil && len(r.inputs) == before {
		return fmt.Errorf("%s has no .yaml, .yml or .json file; check the path", stream.Printable(path))
	}
	return err
}

func (r *reader) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.read(path, file)
}

func (r *reader) read(name string, from io.Reader) error {
	var size int64
	if file, isFile := from.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
	}
	if size > r.left {
		return stream.TooLarge(r.limit)
	}
	// Reading in pieces, and joining them only once all fit, keeps a refusal's
	// memory at the limit.
	var pieces [][]byte
	for next := size + 1; ; next = min(max(2*next, 64<<10), 4<<20) {
		piece := make([]byte, next)
		n, err := io.ReadFull(from, piece)
		pieces = append(pieces, piece[:n])
		if r.left -= int64(n); r.left < 0 {
			return stream.TooLarge(r.limit)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			break
		} else if err != nil {
			return err
		}
	}
	data := pieces[0]
	if len(pieces) > 1 {
		data = bytes.Join(pieces, nil)
	}
	r.inputs = append(r.inputs, stream.Input{Name: name, Data: data})
	return nil
}
