package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// Standalone is a cluster for a program that is not a test. It takes the place
// of Main, so a process can have only one at a time.
type Standalone struct{ *Cluster }

// StartStandalone starts a cluster with pods, and meanwhile builds the programs
// cmd/<name>. If it fails, it leaves nothing behind.
func StartStandalone(ctx context.Context, programs ...string) (s Standalone, err error) {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	if scratch, err = os.MkdirTemp("", "keyturn-"); err != nil {
		return s, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	built := make(chan error)
	go func() { built <- buildPrograms(ctx, programs) }()
	s.Cluster = &Cluster{}
	if err = s.start(true); err != nil {
		cancel()
		<-built
	} else {
		err = <-built
	}
	if err != nil {
		return Standalone{}, errors.Join(err, s.Close())
	}
	return s, nil
}

func buildPrograms(ctx context.Context, names []string) error {
	args := []string{"build", "-ldflags=-s -w", "-o", programDir() + string(filepath.Separator)}
	for _, name := range names {
		args = append(args, "./cmd/"+name)
	}
	cmd := exec.CommandContext(ctx, "go", args...)
	// A build that is stopped does not remove its own files.
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "GOTMPDIR="+scratch)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 30*time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %v: %w\n%s", names, err, output)
	}
	return nil
}

// Close ends every process that the cluster started, and removes their files.
func (s Standalone) Close() error {
	s.stop()
	return os.RemoveAll(scratch)
}

// File returns a path that Close removes.
func (s Standalone) File(name string) string { return s.plane.file(name) }

// Shell runs a command line at the top of the checkout, as the cluster's
// administrator, and returns its stdout and stderr as a terminal would show them.
func (s Standalone) Shell(ctx context.Context, line, stdin string) (string, error) {
	command := s.Command("sh", "-c", "exec "+line).WithStdin(stdin)
	command.Dir = Root()
	output, err := command.prepare(ctx).CombinedOutput()
	return string(output), err
}

// Serve runs one of the programs that were built, until Close.
func (s Standalone) Serve(program string, args ...string) error {
	process, err := Command{Path: filepath.Join(programDir(), program), Args: args}.start()
	if err == nil {
		s.plane.processes = append(s.plane.processes, process)
	}
	return err
}

// Await waits for check to return nil. It gives up once ctx ends or a server has died.
func (s Standalone) Await(ctx context.Context, check func() error) error {
	err := s.plane.await(func() error {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // nil ends the wait, and the error is returned below
		}
		return check()
	})
	return errors.Join(ctx.Err(), err)
}
