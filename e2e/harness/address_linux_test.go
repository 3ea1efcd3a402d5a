package harness

import (
	"net"
	"testing"
)

// Of the 14,000 ports that Linux picks from for a listener, 5,000 picks would hit
// about 35 of 100 that were merely free.
func TestAFreeAddressIsKeptForItsServer(t *testing.T) {
	kept := map[string]bool{}
	for range 100 {
		kept[FreeAddress(t)] = true
	}
	if len(kept) != 100 {
		t.Fatalf("100 calls gave %d addresses", len(kept))
	}
	for _, when := range []string{"before its server starts", "while its server restarts"} {
		for range 5000 {
			other, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			must(t, other.Close())
			if kept[other.Addr().String()] {
				t.Fatalf("%s was given to another listener %s", other.Addr(), when)
			}
		}
		for address := range kept {
			server, err := net.Listen("tcp", address)
			must(t, err)
			must(t, dial("tcp", address))
			must(t, server.Close())
		}
	}
}
