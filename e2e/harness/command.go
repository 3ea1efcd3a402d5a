package harness

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const commandTimeout = 4 * time.Minute

// Command is a program to run. It sees none of the developer's Kubernetes,
// Helm, Argo CD or keyturn settings.
type Command struct {
	Path string
	Args []string
	// Env holds KEY=value entries, which win over the harness's own.
	Env   []string
	Dir   string
	Stdin string

	// deaf makes Start keep the program from listening on any socket.
	deaf bool
}

// Result is how a Command ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run waits for the command. An exit status other than 0 is not a failure.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	// Not the test's context, so that commands also work in a cleanup.
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	var exit *exec.ExitError
	if err != nil && (ctx.Err() != nil || !errors.As(err, &exit)) {
		t.Fatalf("%s: %v\n%s", c, errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
}

// Output runs a command that must succeed, and returns its stdout.
func (c Command) Output(t testing.TB) string {
	t.Helper()
	result := c.Run(t)
	if result.ExitCode != 0 {
		t.Fatalf("%s: exit status %d\n%s%s", c, result.ExitCode, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// WithStdin returns the command with text as its input.
func (c Command) WithStdin(text string) Command {
	c.Stdin = text
	return c
}

// WithEnv returns the command with more KEY=value entries.
func (c Command) WithEnv(entries ...string) Command {
	c.Env = slices.Concat(c.Env, entries)
	return c
}

func (c Command) String() string {
	return strings.Join(append([]string{filepath.Base(c.Path)}, c.Args...), " ")
}

func (c Command) prepare(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = c.Dir
	cmd.Env = append(cleanEnv(), c.Env...)
	cmd.Stdin = strings.NewReader(c.Stdin)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func cleanEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc([]string{"KUBE", "HELM", "ARGOCD_", "KEYTURN_"}, func(prefix string) bool {
			return strings.HasPrefix(entry, prefix)
		})
	})
	path := []string{programDir(), Root(".tools", "main", "bin"), Root(".tools", "clients", "bin"), os.Getenv("PATH")}
	return append(env,
		"PATH="+strings.Join(path, string(os.PathListSeparator)),
		"KEYTURN_NO_HASH_KEY=true",
		"KUBECONFIG="+filepath.Join(scratch, "no-kubeconfig"),
		"KUBECACHEDIR="+filepath.Join(scratch, "kube-cache"),
		"HELM_CACHE_HOME="+filepath.Join(scratch, "helm", "cache"),
		"HELM_CONFIG_HOME="+filepath.Join(scratch, "helm", "config"),
		"HELM_DATA_HOME="+filepath.Join(scratch, "helm", "data"),
	)
}
