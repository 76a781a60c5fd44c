package parts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/wire"
)

const (
	// maxWaitingBytes bounds the parts whose result is not yet whole.
	maxWaitingBytes = 1 << 30
	// maxRemembered bounds the joined results whose late parts are still recognised.
	maxRemembered = 1024
)

// Gatherer sorts the messages of a subject into results. The zero value is ready.
type Gatherer struct {
	waiting      map[string]*Set
	waitingBytes int
	// joined has the keys of the latest results that came in parts.
	joined []string
}

// Add returns the messages of a result once it is whole. Those that are spent can
// be acked when it has been dealt with: they include parts that it did not need.
func (g *Gatherer) Add(msg jetstream.Msg) (whole, spent []jetstream.Msg, err error) {
	alone := []jetstream.Msg{msg}
	if _, count := wire.ParsePart(msg.Headers().Get(wire.HeaderPart)); count == 1 {
		return alone, alone, nil
	}
	key := keyOf(msg)
	if slices.Contains(g.joined, key) {
		return nil, alone, nil
	}

	set := g.setOf(key)
	g.waitingBytes -= set.size()
	whole = set.Add(msg)
	if whole != nil {
		g.forget(key)
		return whole, set.messages(), nil
	}
	g.waitingBytes += set.size()
	if g.waitingBytes > maxWaitingBytes {
		return nil, nil, fmt.Errorf(
			"over %d GiB of results lack some of their parts; give this reader a consumer of its own",
			maxWaitingBytes>>30)
	}
	return nil, nil, nil
}

func (g *Gatherer) setOf(key string) *Set {
	if g.waiting == nil {
		g.waiting = map[string]*Set{}
	}
	if g.waiting[key] == nil {
		g.waiting[key] = &Set{}
	}
	return g.waiting[key]
}

func (g *Gatherer) forget(key string) {
	delete(g.waiting, key)
	g.joined = append(g.joined, key)
	if len(g.joined) > maxRemembered {
		g.joined = g.joined[1:]
	}
}

// keyOf is the same for all parts of one result.
func keyOf(part jetstream.Msg) string {
	id := part.Headers().Get(jetstream.MsgIDHeader)
	return id[:max(0, strings.LastIndex(id, ":"))]
}

func (s *Set) size() (bytes int) {
	for _, p := range s.parts {
		bytes += len(p.Data())
	}
	return bytes
}

func (s *Set) messages() (all []jetstream.Msg) {
	for _, p := range s.parts {
		all = append(all, p.Msg)
	}
	return all
}
