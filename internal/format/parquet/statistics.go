package parquet

import (
	"github.com/apache/arrow/go/v17/parquet/metadata"

	"github.com/volley-inference/volley/internal/table"
)

// dropFalseStatistics leaves out the bounds that the Arrow library gets wrong. Readers
// skip row groups by them, and would miss rows.
func dropFalseStatistics(footer *metadata.FileMetaData, fields []*table.Field) {
	leaves := appendLeaves(nil, fields)
	for _, group := range footer.RowGroups {
		for i, column := range group.Columns {
			if !hasTrueStatistics(leaves[i]) {
				column.MetaData.Statistics = nil
			}
		}
	}
}

func hasTrueStatistics(f *table.Field) bool {
	switch f.Kind {
	case table.Int:
		return f.Signed
	case table.Float:
		return f.Width > 2
	case table.Bool, table.Utf8, table.Date, table.Time, table.Timestamp, table.Duration:
		return true
	default:
		return false
	}
}

func appendLeaves(leaves, fields []*table.Field) []*table.Field {
	for _, f := range fields {
		if len(f.Children) == 0 {
			leaves = append(leaves, f)
		}
		leaves = appendLeaves(leaves, f.Children)
	}
	return leaves
}
