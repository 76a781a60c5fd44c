package ipc

import (
	"sync"

	"github.com/volley-inference/volley/internal/table"
)

const (
	maxCachedSchemas = 64
	maxCachedBytes   = 4 << 20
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
	key     []byte
}

func (c *schemaCache) get(fields flatTables) *table.Schema {
	if fields.count == 0 {
		return &table.Schema{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	tail := flatTables{buf: fields.buf[fields.pos:], count: fields.count}
	for _, candidate := range [...]flatTables{tail, fields} {
		if schema := c.schemas[string(c.keyOf(candidate))]; schema != nil {
			return schema
		}
	}
	if schema, err := trySchema(tail); err == nil {
		return c.put(tail, schema)
	}
	return c.put(fields, readSchema(fields))
}

func trySchema(fields flatTables) (schema *table.Schema, err error) {
	defer table.Catch(&err)
	return readSchema(fields), nil
}

func (c *schemaCache) keyOf(fields flatTables) []byte {
	c.key = append(le.AppendUint32(c.key[:0], uint32(fields.pos)), fields.buf...)
	return c.key
}

func (c *schemaCache) put(fields flatTables, schema *table.Schema) *table.Schema {
	if c.schemas == nil || len(c.schemas) >= maxCachedSchemas || c.bytes > maxCachedBytes {
		c.schemas = map[string]*table.Schema{}
		c.bytes = 0
	}
	c.schemas[string(c.keyOf(fields))] = schema
	c.bytes += len(fields.buf)
	return schema
}
