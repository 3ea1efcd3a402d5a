// Command image builds keyturn's container image from a checkout, with no
// container engine and no base image. `make image` runs it.
//
// The digest depends on the source and the version of Go, and not on the
// machine, the checkout's path or the time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
)

var architectures = []string{"amd64", "arm64"}

type options struct {
	source, file, version string
	architectures         []string
	created               time.Time
	// tag names the image in the file, and in its registry if push is set.
	tag  name.Tag
	push bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// run prints only the image's name and digest on stdout, for scripts to read.
func run(ctx context.Context, args []string, stdout, progress io.Writer) error {
	o, err := parse(args, progress)
	if err != nil {
		return err
	}
	// A build takes minutes, so what can be refused is tried first.
	if o.push {
		if err := checkPush(o.tag); err != nil {
			return err
		}
	}
	file, err := newPendingFile(o.file)
	if err != nil {
		return err
	}
	defer file.discard()

	index, err := build(ctx, o, progress)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	if err := file.commit(func(w io.Writer) error { return writeArchive(w, index, o.tag) }); err != nil {
		return err
	}
	fmt.Fprintln(progress, "wrote", o.file)
	if o.push {
		if err := push(ctx, o.tag, index); err != nil {
			return err
		}
		fmt.Fprintln(progress, "pushed", o.tag.Name())
	}
	_, err = fmt.Fprintf(stdout, "%s@%s\n", o.tag.Name(), digest)
	return err
}

func parse(args []string, usage io.Writer) (o options, err error) {
	var list, destination string
	set := flag.NewFlagSet("image", flag.ContinueOnError)
	set.SetOutput(usage)
	set.StringVar(&o.source, "source", "", "the top of the checkout")
	set.StringVar(&o.version, "version", "", "keyturn's version, which is the default tag")
	set.StringVar(&o.file, "file", "", "where to write the image's archive")
	set.StringVar(&list, "archs", strings.Join(architectures, ","), "the architectures to build for")
	set.StringVar(&destination, "push", "", "also push to `REGISTRY/REPOSITORY[:TAG]`")
	if err := set.Parse(args); err != nil {
		return o, err
	}
	if o.source == "" || o.version == "" || o.file == "" || set.NArg() > 0 {
		return o, errors.New("give -source, -version and -file, and no other argument; `make image` does")
	}
	if o.architectures, err = parseArchitectures(list); err != nil {
		return o, err
	}
	if o.created, err = parseEpoch(os.Getenv("SOURCE_DATE_EPOCH")); err != nil {
		return o, err
	}
	if o.push = destination != ""; o.push {
		o.tag, err = parseDestination(destination, o.version)
	} else {
		o.tag, err = name.NewTag("localhost/keyturn:" + o.version)
	}
	return o, err
}

// parseArchitectures sorts them, because their order is part of the digest.
func parseArchitectures(list string) ([]string, error) {
	chosen := strings.Fields(strings.ReplaceAll(list, ",", " "))
	unknown := func(arch string) bool { return !slices.Contains(architectures, arch) }
	if len(chosen) == 0 || slices.ContainsFunc(chosen, unknown) {
		return nil, fmt.Errorf("ARCHS is %q; give %s, or both with a comma between", list, strings.Join(architectures, " or "))
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

func parseEpoch(text string) (time.Time, error) {
	if text == "" {
		text = "0"
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return time.Time{}, fmt.Errorf("SOURCE_DATE_EPOCH is %q; give the seconds since 1970, or unset it", text)
	}
	return time.Unix(int64(seconds), 0).UTC(), nil
}
