// Command keyturn filters Kubernetes manifests so that a changed Secret becomes
// an ordinary rollout. It is a Helm post-renderer, a kustomize function and a
// plain pipe.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"keyturn.dev/keyturn/internal/filter/host"
	"keyturn.dev/keyturn/render"
)

// Exit statuses.
const (
	exitBadInput = 1
	exitBadUsage = 2
	exitRolls    = 3
)

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errRolls is diff's answer under --exit-code. It is not printed.
var errRolls = errors.New("something rolls")

func main() {
	// A closed pipe then fails the write, which is reported like any other error.
	signal.Ignore(syscall.SIGPIPE)
	var stderr io.Writer = os.Stderr
	if host.IsHelmPlugin() {
		stderr = host.HelmStderr(os.Stderr)
	}
	command := newRootCommand()
	command.SetErr(stderr)
	err := command.Execute()
	if err == nil {
		return
	}
	if errors.Is(err, errRolls) {
		os.Exit(exitRolls)
	}
	fmt.Fprintf(stderr, "keyturn: %v\n", err)
	if _, isUsage := errors.AsType[usageError](err); isUsage || errors.Is(err, render.ErrNoHashKey) {
		os.Exit(exitBadUsage)
	}
	os.Exit(exitBadInput)
}
