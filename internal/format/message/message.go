// Package message reads and cuts a message in either of its formats, Arrow and JSON.
package message

import (
	"bytes"
	"mime"
	"strings"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// Format is how a message is written.
type Format string

// The formats.
const Arrow, JSON Format = "arrow", "json"

// contentTypeHeader is found in any case.
const contentTypeHeader = "Content-Type"

// These are the content types that Volley writes.
const arrowType, jsonType, linesType = "application/vnd.apache.arrow.stream", "application/json", "application/x-ndjson"

var arrowMarker = []byte("\xff\xff\xff\xff")

// FormatOf goes by the content type if that names either format, and else by the first byte. Bytes
// that start as Arrow are Arrow under any label.
func FormatOf(header map[string][]string, payload []byte) Format {
	if bytes.HasPrefix(payload, arrowMarker) {
		return Arrow
	}
	switch contentType := contentTypeOf(header); {
	case strings.Contains(contentType, "arrow"):
		return Arrow
	case strings.Contains(contentType, "json"), jsonl.Starts(payload):
		return JSON
	}
	return Arrow
}

func contentTypeOf(header map[string][]string) string {
	for name, values := range header {
		if strings.EqualFold(name, contentTypeHeader) && len(values) > 0 {
			mediaType, _, _ := mime.ParseMediaType(values[0])
			return mediaType
		}
	}
	return ""
}

// Label replaces the content type, for a payload that is not in the format of the one that the header came with.
func Label(header map[string][]string, payload []byte) {
	for name := range header {
		if strings.EqualFold(name, contentTypeHeader) {
			delete(header, name)
		}
	}
	switch {
	case bytes.HasPrefix(payload, arrowMarker):
		header[contentTypeHeader] = []string{arrowType}
	case bytes.HasSuffix(payload, []byte("\n")):
		header[contentTypeHeader] = []string{linesType}
	default:
		header[contentTypeHeader] = []string{jsonType}
	}
}

// Parser is safe for concurrent use.
type Parser struct {
	arrow ipc.Parser
}

// NewParser bounds the bytes that one message may decode to.
func NewParser(maxBytes int) *Parser {
	return &Parser{
		arrow: ipc.Parser{Limits: ipc.Limits{Rows: wire.MaxRows, Bytes: maxBytes}},
	}
}

// ParseInto may reuse the table's slices. It returns the most bytes that the table takes besides the payload.
func (p *Parser) ParseInto(t *table.Table, format Format, payload []byte) (extraBytes int, err error) {
	if format == JSON {
		return len(payload), jsonl.ReadMessage(t, payload)
	}
	return p.arrow.ParseInto(t, payload)
}

// Parse goes by the first byte.
func (p *Parser) Parse(payload []byte) (*table.Table, error) {
	t := &table.Table{}
	_, err := p.ParseInto(t, FormatOf(nil, payload), payload)
	return t, err
}
