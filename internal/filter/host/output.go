package host

import (
	"fmt"
	"io"
	"os"
)

// WriteOutput writes all of data, or fails. Where the output is a file, it takes
// back a partial write: the first half of a stream is valid YAML, and a host
// would prune the rest.
func WriteOutput(to io.Writer, data []byte) error {
	n, err := to.Write(data)
	if err == nil {
		return nil
	}
	if file, isFile := to.(*os.File); isFile && n > 0 {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			_ = file.Truncate(info.Size() - int64(n))
		}
	}
	return fmt.Errorf("cannot write the output: %w; check the disk's space, or the command that reads it", err)
}
