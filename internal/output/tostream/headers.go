package tostream

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/wire"
)

// These end a message id, and tell apart all that one input can lead to. The last
// two are followed by the rows.
const (
	coversResult      = "r"
	coversMessage     = "m"
	coversFailedRows  = "d:"
	coversRefusedRows = "s:"
)

// maxCarriedBytes leaves room for our own headers under JetStream's limit.
const maxCarriedBytes = wire.MaxHeaderBytes - 8<<10

// ownHeaders are on every result and dead letter.
var ownHeaders = [...]string{
	jetstream.MsgIDHeader, wire.HeaderSource, wire.HeaderModel, wire.HeaderModelVersion, wire.HeaderFormat,
}

// headers makes those of results and dead letters.
type headers struct {
	pipeline, model string
	latestVersion   func() string
	// carryRoom bounds the bytes of the producer's headers.
	carryRoom int
	dropped   *outage.Log
}

func newHeaders(config Config, maxMessage int) *headers {
	return &headers{
		pipeline:      config.Name,
		model:         cmp.Or(config.Model, config.Name),
		latestVersion: config.Version,
		carryRoom:     min(maxCarriedBytes, maxMessage/4),
		dropped:       outage.New(config.Logger, "leaving a header of the input out of the result", ""),
	}
}

// make ends the message id with covers, which tells a work's messages apart.
func (h *headers) make(w *engine.Work, covers string) nats.Header {
	from := jet.DeliveryOf(w)
	id, source := h.messageID(from, covers)
	version := cmp.Or(w.Version, h.latestVersion())

	// One allocation holds all values.
	values := []string{id, source, cmp.Or(w.Model, h.model), version, wire.Format}
	header := make(nats.Header, len(values))
	for i, key := range ownHeaders {
		header[key] = values[i : i+1 : i+1]
	}
	if w.Role != "" {
		header.Set(wire.HeaderRole, w.Role)
	}
	h.carry(from.Header, header)
	return header
}

// messageID is PIPELINE:GENERATION:STREAM:SEQUENCE:TIME:COVERS, the same for every
// delivery. The source is the STREAM:SEQUENCE in it.
func (h *headers) messageID(from *jet.Delivery, covers string) (id, source string) {
	text := make([]byte, 0, 160)
	text = append(text, h.pipeline...)
	text = append(text, ':')
	text = append(text, from.Generation...)
	text = append(text, ':')
	sourceStart := len(text)
	text = append(text, from.Source.Stream...)
	text = append(text, ':')
	text = strconv.AppendUint(text, from.Source.Sequence, 10)
	sourceEnd := len(text)
	text = append(text, ':')
	text = strconv.AppendInt(text, from.Source.Time.UnixNano(), 36)
	text = append(text, ':')
	text = append(text, covers...)
	id = string(text)
	return id, id[sourceStart:sourceEnd]
}

// carry copies the producer's own headers. If they take too much room, the largest go.
func (h *headers) carry(from, to nats.Header) {
	size := 0
	var carried []string
	for key, values := range from {
		switch {
		case wire.IsReservedHeader(key), jet.IsTraceHeader(key):
		case key == "" || strings.ContainsFunc(key, isNotInHeaderName):
			h.dropped.Fail(fmt.Errorf("NATS clients refuse the name %s", errtext.Quote(key)))
		default:
			to[key] = values
			size += jet.EntryBytes(key, values)
			carried = append(carried, key)
		}
	}
	if size <= h.carryRoom {
		return
	}
	largestFirst := func(a, b string) int {
		return cmp.Or(jet.EntryBytes(b, to[b])-jet.EntryBytes(a, to[a]), strings.Compare(a, b))
	}
	slices.SortFunc(carried, largestFirst)
	for _, key := range carried {
		if size <= h.carryRoom {
			return
		}
		h.dropped.Fail(fmt.Errorf("%s takes the headers past %d bytes", errtext.Quote(key), h.carryRoom))
		size -= jet.EntryBytes(key, to[key])
		delete(to, key)
	}
}

func isNotInHeaderName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"()/,:;<=>?@[\]{}`, r)
}
