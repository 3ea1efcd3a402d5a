// The demo plays a rotation to a wrong password on a control plane of its own,
// and prints each command with its real output. Run it with `make demo`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"keyturn.dev/keyturn/e2e/harness"
)

const interruptedStatus = 130

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	flags := flag.NewFlagSet("demo", flag.ExitOnError)
	pause := flags.Duration("pause", 2*time.Second, "how long to leave each command's output for reading")
	soak := flags.Duration("soak", 5*time.Second, "how long the first Deployment must be healthy on a new password")
	if err := flags.Parse(args); err != nil || flags.NArg() > 0 || *pause < 0 || *soak < 0 {
		fmt.Fprintln(os.Stderr, "the demo takes no arguments but -pause and -soak, and neither can be negative")
		return 2
	}
	// Signals stay caught to the end, so a second Ctrl-C does not cut the cleanup short.
	// SIGPIPE comes when the output goes to a pager that has quit.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	fmt.Print(opening)
	cluster, err := harness.StartStandalone(ctx, "keyturn-controller", "kubectl-keyturn")
	if err == nil {
		err = demo{Standalone: cluster, pause: *pause, soak: *soak}.play(ctx)
		if closeErr := cluster.Close(); closeErr != nil {
			fmt.Fprintln(os.Stderr, "the demo could not clean up:", errors.Join(closeErr, err))
			return 1
		}
	}
	switch {
	case ctx.Err() != nil:
		fmt.Println("\nInterrupted. " + closing)
		return interruptedStatus
	case err != nil:
		fmt.Fprintln(os.Stderr, "\nthe demo failed:", err)
		return 1
	}
	fmt.Println("\n" + closing)
	return 0
}
