package ipc

import (
	"bytes"
	"sync"

	"github.com/volley-inference/volley/internal/table"
)

const (
	maxCachedSchemas = 64
	// A schema takes about so many times its bytes once it is parsed, bound and written again.
	schemaGrowth = 16
	// arrayCost is the memory of an array besides its buffers, with the copy in a result.
	arrayCost = 320
)

// schemaCache parses each distinct list of fields once.
//
// FlatBuffers are built back to front, so most writers leave the fields at the
// end of the header, after the metadata. That tail is then a key which stays
// the same when the metadata changes. It is used only if the fields could be
// parsed from the tail alone, so equal keys always mean equal fields.
type schemaCache struct {
	mu      sync.Mutex
	schemas map[string]*table.Schema
	bytes   int
	// key is the last that was looked up, and latest what it has found.
	key    []byte
	latest *table.Schema
}

// get returns the memory that a new schema takes. The cache is emptied before it passes
// maxBytes, but always has the latest.
func (c *schemaCache) get(fields flatTables, maxBytes int) (schema *table.Schema, added int) {
	if fields.count == 0 {
		return &table.Schema{}, 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	tail := flatTables{buf: fields.buf[fields.pos:], count: fields.count}
	if c.latest != nil && le.Uint32(c.key) == 0 && bytes.Equal(c.key[4:], tail.buf) {
		return c.latest, 0
	}
	for _, candidate := range [...]flatTables{tail, fields} {
		c.latest = c.schemas[string(c.keyOf(candidate))]
		if c.latest != nil {
			return c.latest, 0
		}
	}
	added = schemaGrowth * len(tail.buf)
	if c.schemas == nil || len(c.schemas) >= maxCachedSchemas || c.bytes+added > maxBytes {
		c.schemas = map[string]*table.Schema{}
		c.bytes = 0
	}
	key := tail
	schema, err := trySchema(tail)
	if err != nil {
		key = fields
		schema = readSchema(fields)
	}
	c.schemas[string(c.keyOf(key))] = schema
	c.bytes += added + len(key.buf)
	return schema, added
}

func trySchema(fields flatTables) (schema *table.Schema, err error) {
	defer table.Catch(&err)
	return readSchema(fields), nil
}

func (c *schemaCache) keyOf(fields flatTables) []byte {
	c.key = append(le.AppendUint32(c.key[:0], uint32(fields.pos)), fields.buf...)
	return c.key
}
