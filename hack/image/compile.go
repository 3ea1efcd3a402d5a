package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// programs are at the paths that the chart and deploy/argocd run.
var programs = []string{"keyturn-argocd", "keyturn-controller"}

const programDir = "usr/local/bin"

// buildSettings win over the caller's, which would change the programs' bytes
// or the processors that they run on. They agree with the Makefile's, so Go's
// build cache is shared.
var buildSettings = []string{
	"GOOS=linux", "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false",
}

// compile returns the programs for one architecture, as files of the image.
func compile(ctx context.Context, source, arch string, progress io.Writer) ([]entry, error) {
	dir, err := os.MkdirTemp("", "keyturn-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	fmt.Fprintf(progress, "compiling for linux/%s\n", arch)
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", dir)
	for _, program := range programs {
		cmd.Args = append(cmd.Args, "./cmd/"+program)
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = source, progress, progress
	cmd.Env = append(append(cmd.Environ(), buildSettings...), "GOARCH="+arch)
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling %s for linux/%s: %w", source, arch, err)
	}

	var files []entry
	for _, program := range programs {
		data, err := os.ReadFile(filepath.Join(dir, program))
		if err != nil {
			return nil, err
		}
		files = append(files, entry{programDir + "/" + program, 0o755, data})
	}
	return files, nil
}
