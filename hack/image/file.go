package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// pendingFile takes the place of its path only once it is whole.
type pendingFile struct {
	path      string
	temporary *os.File
}

func newPendingFile(path string) (pendingFile, error) {
	// The rename would replace a device such as /dev/null, not write to it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return pendingFile{}, fmt.Errorf("%s is not a regular file; set IMAGE_FILE to the name of one", path)
	}
	file := pendingFile{path: path}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		file.temporary, err = os.CreateTemp(filepath.Dir(path), ".keyturn-image-")
	}
	if err != nil {
		return file, fmt.Errorf("cannot write %s: %w; set IMAGE_FILE to another path", path, err)
	}
	return file, nil
}

func (f pendingFile) commit(write func(io.Writer) error) error {
	err := errors.Join(write(f.temporary), f.temporary.Chmod(0o644), f.temporary.Close())
	if err == nil {
		err = os.Rename(f.temporary.Name(), f.path)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", f.path, err)
	}
	return nil
}

// discard does nothing after a commit that succeeded.
func (f pendingFile) discard() {
	_ = f.temporary.Close()
	_ = os.Remove(f.temporary.Name())
}
