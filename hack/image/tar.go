package main

import (
	"archive/tar"
	"io"
	"strings"
	"time"
)

// entry is a file, or a directory if its path ends in a slash.
type entry struct {
	path string
	mode int64
	data []byte
}

func directory(path string) entry { return entry{path: path + "/", mode: 0o755} }

// writeTar gives every entry to root and dates it 1970, so that equal entries give equal bytes.
func writeTar(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: e.path, Mode: e.mode, Size: int64(len(e.data)), ModTime: time.Unix(0, 0), Format: tar.FormatUSTAR,
		}
		if strings.HasSuffix(e.path, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
