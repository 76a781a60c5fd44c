package testkit

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy passes TCP connections on loopback to a server.
type Proxy struct {
	Address string
	// Accepted counts the connections.
	Accepted atomic.Int64
	// epoch goes up with each silence. Only the connections of the current one work.
	epoch atomic.Int64

	mu    sync.Mutex
	conns []net.Conn
}

// StartProxy serves until the test ends.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	p := &Proxy{Address: listener.Addr().String()}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.connect(client, target)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		p.closeAll()
	})
	return p
}

// Silence has the open connections swallow all bytes and never close, as when a
// firewall has forgotten them. New ones work.
func (p *Proxy) Silence() { p.epoch.Add(1) }

func (p *Proxy) connect(client net.Conn, target string) {
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	p.Accepted.Add(1)
	p.mu.Lock()
	p.conns = append(p.conns, client, server)
	p.mu.Unlock()
	epoch := p.epoch.Load()
	go p.pump(client, server, epoch)
	go p.pump(server, client, epoch)
}

func (p *Proxy) pump(from, to net.Conn, epoch int64) {
	buffer := make([]byte, 32<<10)
	for {
		count, err := from.Read(buffer)
		if p.epoch.Load() != epoch {
			_, _ = io.Copy(io.Discard, from)
			return
		}
		_, _ = to.Write(buffer[:count])
		if err != nil {
			_ = to.Close()
			return
		}
	}
}

func (p *Proxy) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
}
