package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	maxHeaderText = 1024
	// maxCarriedBytes leaves room for our own headers under JetStream's limit.
	maxCarriedBytes = wire.MaxHeaderBytes - 8<<10
)

// headers makes those of a result or a dead letter. covers ends the message id.
func (p *pipeline) headers(h *held, covers string) nats.Header {
	var buffer [160]byte
	id := append(append(append(append(buffer[:0], p.Name...), ':'), p.consumer.generation...), ':')
	sourceFrom := len(id)
	id = strconv.AppendUint(append(append(id, h.source.Stream...), ':'), h.source.Sequence, 10)
	sourceTo := len(id)
	id = append(append(strconv.AppendInt(append(id, ':'), h.source.Time.UnixNano(), 36), ':'), covers...)

	// One allocation holds all values.
	text := string(id)
	values := []string{text, text[sourceFrom:sourceTo], cmp.Or(p.spec.Name, p.Name), cmp.Or(h.version, p.fleet.version()), wire.Format}
	header := make(nats.Header, len(values))
	for i, key := range [...]string{jetstream.MsgIDHeader, wire.HeaderSource, wire.HeaderModel, wire.HeaderModelVersion, wire.HeaderFormat} {
		header[key] = values[i : i+1 : i+1]
	}
	p.carry(h.header, header)
	return header
}

// carry copies the producer's own headers.
func (p *pipeline) carry(from, to nats.Header) {
	size := 0
	var carried []string
	for key, values := range from {
		switch {
		case wire.IsReservedHeader(key), isTraceHeader(key):
		case key == "" || strings.ContainsFunc(key, isNotInHeaderName):
			p.badHeaders.Fail(fmt.Errorf("NATS clients refuse the name %s", errtext.Quote(key)))
		default:
			to[key], size, carried = values, size+entryBytes(key, values), append(carried, key)
		}
	}
	room := min(maxCarriedBytes, p.deadLetters.limit/4)
	if size <= room {
		return
	}
	slices.SortFunc(carried, func(a, b string) int { return cmp.Or(entryBytes(b, to[b])-entryBytes(a, to[a]), strings.Compare(a, b)) })
	for ; size > room; carried = carried[1:] {
		p.badHeaders.Fail(fmt.Errorf("%s takes the headers past %d bytes", errtext.Quote(carried[0]), room))
		size -= entryBytes(carried[0], to[carried[0]])
		delete(to, carried[0])
	}
}

func isNotInHeaderName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"()/,:;<=>?@[\]{}`, r)
}

func entryBytes(key string, values []string) int {
	size := 0
	for _, value := range values {
		size += len(key) + len(value) + len(": \r\n")
	}
	return size
}

func headerBytes(header nats.Header) int {
	size := 0
	for key, values := range header {
		size += entryBytes(key, values)
	}
	return size
}

// headerText makes any text one short line.
func headerText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), maxHeaderText)])
}
