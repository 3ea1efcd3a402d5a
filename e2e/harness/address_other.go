//go:build !linux

package harness

import "net"

// freeAddress cannot keep the port: only Linux lets a server share one with a socket that reserves it.
func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
