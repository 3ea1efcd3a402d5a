//go:build node

package node

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/e2e/harness"
)

// The chart's defaults.
const soak, watch = 30 * time.Second, 3 * time.Minute

func TestRotations(t *testing.T) {
	const forEver = 24 * time.Hour
	cases := []struct {
		name     string
		patience patience
		run      func(site)
	}{
		{"a wrong password", patience{}, wrongPassword},
		{"a crash after 75 s", patience{75 * time.Second, 75 * time.Second}, lateCrash},
		{"a late server, and apps that exit", patience{}, lateServer},
		{"a late server, and apps that stay Ready", patience{forEver, forEver}, lateServer},
		// The first reader fails, and then no pod shows that the old password has ended.
		{"a late server, and apps that check only at their start", patience{0, forEver}, lateServer},
	}
	var addresses []string
	for range cases {
		addresses = append(addresses, harness.FreeAddress(t))
	}
	harness.Program(t, "keyturn-controller") // A build would slow the node down.
	c := harness.NodeCluster(t, addresses...)
	install(t, c)
	for i, one := range cases {
		t.Run(one.name, func(t *testing.T) {
			t.Parallel()
			one.run(newSite(t, c, addresses[i], one.patience))
		})
	}
}

// It reaches one app, and none is down, even after a drain.
func wrongPassword(s site) {
	reachedOne := func() error {
		if reached := s.reached(newPassword); len(reached) != 1 {
			return fmt.Errorf("the wrong password has reached %v, want one app", reached)
		}
		return nil
	}
	s.write(newPassword)
	s.awaitFirstReader()
	s.throughout(4*soak, func() error { return errors.Join(reachedOne(), s.allServe(oldPassword)) })
	s.drain()
	s.within(watch, func() error { return s.allServe(oldPassword) })
	s.throughout(soak, func() error { return errors.Join(reachedOne(), s.allServe(oldPassword)) })
}

// The first app gets through its soak, so the others get the password too. All must go back, and stay there.
func lateCrash(s site) {
	s.write(newPassword)
	s.awaitFirstReader()
	s.forgetLogins()
	began := time.Now()
	s.within(soak+2*watch, func() error { return s.onlyServe(oldPassword) })
	s.t.Logf("the password reached %v, and all were back %s after the first had it", s.reached(newPassword), time.Since(began).Round(time.Second))
	s.throughout(3*soak, func() error { return s.onlyServe(oldPassword) })
}

// A minute after the write, the server takes the new password and drops the old one.
func lateServer(s site) {
	const lag, promise = time.Minute, 3 * time.Minute
	s.write(newPassword)
	time.Sleep(lag)
	s.accept(newPassword)
	accepted := time.Now()
	s.within(promise, func() error { return s.allServe(newPassword) })
	s.t.Logf("all served %s after the server took the password", time.Since(accepted).Round(time.Second))
	s.throughout(2*soak, func() error { return s.allServe(newPassword) })
}
