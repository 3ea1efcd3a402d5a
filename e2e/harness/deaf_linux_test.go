package harness

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestADeafProgramRunsAndTakesNoConnection(t *testing.T) {
	const variable, waiting = "E2E_LISTEN_ON", "still waiting"
	if address := os.Getenv(variable); address != "" {
		listener, err := net.Listen("tcp", address)
		must(t, err)
		must(t, listener.(*net.TCPListener).SetDeadline(time.Now().Add(pollInterval)))
		if _, err := listener.Accept(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal(err)
		}
		fmt.Println(waiting)
		time.Sleep(patience)
		must(t, listener.Close())
		return
	}
	for _, deaf := range []bool{true, false} {
		address := FreeAddress(t)
		process := Command{Path: os.Args[0], Args: []string{"-test.run=" + t.Name()}, Env: []string{variable + "=" + address}, deaf: deaf}.Start(t)
		Eventually(t, func() error {
			if !process.Exited() && !strings.Contains(process.Output(), waiting) {
				return errors.New("the program does not listen yet")
			}
			return nil
		})
		if err := dial("tcp", address); process.Exited() || errors.Is(err, syscall.ECONNREFUSED) != deaf {
			t.Errorf("deaf: %t, exited: %t, and connecting gives: %v", deaf, process.Exited(), err)
		}
	}
}
