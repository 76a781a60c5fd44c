package rig

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

var portsGiven atomic.Int64

// FreeAddress is a HOST:PORT on loopback that nothing listens on. Its port is
// below those that the kernel hands out, so it stays free while a server restarts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count = 12000, 20000
	for range count {
		address := fmt.Sprint("127.0.0.1:", first+(int64(os.Getpid())*397+portsGiven.Add(1))%count)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// Port is that of a HOST:PORT.
func Port(address string) string { return address[strings.LastIndex(address, ":")+1:] }
