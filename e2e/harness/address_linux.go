package harness

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// freeAddress binds a socket, and neither listens on it nor ever closes it. Linux
// then gives the port to no program that asks for any port, whether to listen or
// to connect. A server that names it still gets it, if it sets SO_REUSEADDR as Go
// and Redis do.
func freeAddress() (string, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return "", fmt.Errorf("reserving a port: %w", err)
	}
	bindErr := unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	bound, nameErr := unix.Getsockname(socket)
	if err := errors.Join(bindErr, nameErr, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)); err != nil {
		return "", fmt.Errorf("reserving a port: %w", errors.Join(err, unix.Close(socket)))
	}
	return fmt.Sprint("127.0.0.1:", bound.(*unix.SockaddrInet4).Port), nil
}
