package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a Command that runs in the background.
type Process struct {
	process *os.Process
	done    chan struct{}
	output  syncBuffer
}

// Start runs the command until the test ends.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	p, err := c.start()
	must(t, err)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("the end of the output of %s:\n%s", c, p.tail())
		}
	})
	return p
}

func (c Command) start() (*Process, error) {
	p := &Process{done: make(chan struct{})}
	cmd := c.prepare(context.Background())
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.SysProcAttr = dieWithParent()
	started := make(chan error)
	go func() {
		// Linux ties a child to the thread that started it, so keep that thread.
		// It stays locked, so that it ends here and nothing else runs on a deaf one.
		runtime.LockOSThread()
		defer close(p.done)
		if c.deaf {
			if err := deafenThread(); err != nil {
				started <- err
				return
			}
		}
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("%s: %w", c, err)
	}
	p.process = cmd.Process
	return p, nil
}

// Kill ends the process as a crash would, and waits for that.
func (p *Process) Kill() {
	_ = p.process.Kill()
	<-p.done
}

// Stop asks the process to end, and kills it if it does not.
func (p *Process) Stop() {
	_ = p.process.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(30 * time.Second):
		p.Kill()
	}
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// PID returns the process's id.
func (p *Process) PID() int { return p.process.Pid }

// Output returns its stdout and stderr so far.
func (p *Process) Output() string { return p.output.String() }

func (p *Process) tail() string {
	output := p.Output()
	return output[max(0, len(output)-6000):]
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
