package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// maxDimensions is pgvector's.
const maxDimensions = 16000

// enableVectors needs no right if the extension is there already.
func (s *store) enableVectors(ctx context.Context) error {
	if _, err := s.conn.Exec(ctx, "CREATE EXTENSION IF NOT EXISTS vector"); err != nil {
		return fmt.Errorf("%w; vector= needs pgvector on the server, and CREATE EXTENSION vector in the database", err)
	}
	return nil
}

// vectorType takes the length from the first row that has one. It is empty if no column is to be a vector.
func (s *store) vectorType(v view) (string, error) {
	if s.vector == "" {
		return "", nil
	}
	at := slices.IndexFunc(v.fields, func(f *table.Field) bool { return f.Name == s.vector })
	if at < 0 || !slices.Contains([]string{"real[]", "double precision[]"}, typeOf(v.fields[at])) {
		return "", fmt.Errorf("vector= names %s, and the result has no list of floats of that name",
			errtext.Quote(s.vector))
	}
	for _, row := range v.Rows {
		if a, i := v.at(&row, 0, at); a != nil {
			if from, to := a.Items(i); 0 < to-from && to-from <= maxDimensions {
				return fmt.Sprintf("vector(%d)", to-from), nil
			}
		}
	}
	return "", fmt.Errorf("column %s has no list of 1 to %d numbers, as a vector needs",
		errtext.Quote(s.vector), maxDimensions)
}
