package oip

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"

	"github.com/volley-inference/volley/internal/backend/remote"
)

// connPool gives each call in flight a connection of its own, as HTTP/1 does. A balancer
// of connections, such as a Kubernetes Service, so spreads the calls over its servers.
// And a connection that has gone silent can be dropped with no keep-alive ping, for too
// many of which a server hangs up.
type connPool struct {
	dial func() (*grpc.ClientConn, error)

	mu sync.Mutex
	// idle has the longest unused first.
	idle []agedConn
}

type agedConn struct {
	*grpc.ClientConn
	dialed time.Time
}

func (p *connPool) use(ctx context.Context, call func(*grpc.ClientConn) error) error {
	conn, err := p.take()
	if err != nil {
		return err
	}
	err = call(conn.ClientConn)
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case err != nil && (ctx.Err() != nil || refused != nil && refused.code == codes.DeadlineExceeded):
		// What has silenced this one has probably silenced the others.
		_ = conn.Close()
		p.closeIdle()
	case conn.GetState() != connectivity.Ready:
		// A new one dials at once, where this one would back off.
		_ = conn.Close()
	default:
		p.put(conn)
	}
	return err
}

func (p *connPool) take() (agedConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		conn := p.idle[0]
		p.idle = slices.Delete(p.idle, 0, 1)
		if time.Since(conn.dialed) < remote.MaxConnectionAge {
			return conn, nil
		}
		_ = conn.Close()
	}
	conn, err := p.dial()
	return agedConn{conn, time.Now()}, err
}

func (p *connPool) put(conn agedConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, conn)
}

func (p *connPool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		_ = conn.Close()
	}
	p.idle = nil
}
