package parquet

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/format/ipc"
	"github.com/volley-inference/volley/internal/table"
)

// storedSchemaKey has the writer's Arrow schema, which says what Parquet has no word for.
const storedSchemaKey = "ARROW:schema"

// restoreArrowSchema returns the schema's metadata. A schema that is unreadable is left out.
func restoreArrowSchema(columns []*node, encoded string) []table.KeyValue {
	data, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	stored, err := (&ipc.Parser{Limits: ipc.FileLimits}).Parse(data)
	if err != nil {
		return nil
	}
	if len(stored.Schema.Fields) == len(columns) {
		for i, f := range stored.Schema.Fields {
			if f.Name == columns[i].field.Name {
				columns[i].restore(table.Plain(f, true))
				columns[i].field.Ordered = isOrdered(f) && columns[i].field.Kind == table.Dictionary
			}
		}
	}
	return stored.Metadata
}

// restore changes the node's field where the stored one fits what the file holds.
func (n *node) restore(stored *table.Field) {
	f := n.field
	switch {
	case stored.Kind == table.Dictionary:
		if f.Layout() != table.LayoutBytes || stored.Values.Kind != f.Kind {
			return
		}
		*f = table.Field{
			Name: f.Name, Nullable: f.Nullable, Metadata: f.Metadata,
			Kind: table.Dictionary, Width: stored.Width, Signed: stored.Signed, Values: stored.Values,
		}
	case stored.Kind == table.Duration && f.Kind == table.Int && f.Width == 8:
		f.Kind = table.Duration
		f.Signed = stored.Signed
		f.Unit = stored.Unit
	case stored.Kind == table.Timestamp && f.Kind == table.Timestamp:
		n.restoreTimestamp(stored)
	case stored.Kind == table.FixedList && f.Kind == table.List:
		f.Kind = table.FixedList
		f.Width = 0
		f.Size = stored.Size
	case stored.Kind != f.Kind || len(stored.Children) != len(n.children):
		return
	}
	for i, child := range n.children {
		child.restore(stored.Children[i])
	}
	for _, entry := range stored.Metadata {
		if !slices.ContainsFunc(f.Metadata, func(own table.KeyValue) bool { return own.Key == entry.Key }) {
			f.Metadata = append(f.Metadata, entry)
		}
	}
}

func (n *node) restoreTimestamp(stored *table.Field) {
	if n.leaf.physical == format.Int96 {
		n.field.Unit = max(stored.Unit, milliseconds)
		n.field.Zone = stored.Zone
	} else if stored.Zone != "" && n.field.Zone != "" {
		n.field.Zone = stored.Zone
	}
}
