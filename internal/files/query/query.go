// Package query reads the rows of a PostgreSQL query as a table, in their own types.
package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// IsAddress holds for that of a database.
func IsAddress(name string) bool {
	return strings.HasPrefix(name, "postgres://") || strings.HasPrefix(name, "postgresql://")
}

// Source runs the query each time that it is opened. Its name has no password.
func Source(ctx context.Context, address, sql string) (files.Source, error) {
	config, err := database.Parse(address)
	if err != nil {
		return files.Source{}, errors.New(
			"it is not an address like postgres://USER@HOST/DATABASE, or a file that it names is missing")
	}
	run := func(chunkRows int) (table.Chunks, func(), error) {
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return table.Chunks{}, nil, err
		}
		r := &reader{conn: conn, chunkRows: chunkRows}
		if err := r.start(ctx, sql); err != nil {
			r.close()
			return table.Chunks{}, nil, explain(err, sql)
		}
		return table.Chunks{Fields: r.fields, Next: r.next}, r.close, nil
	}
	return files.Source{Name: "the query of " + config.Database, Once: true, Query: run}, nil
}

type reader struct {
	conn      *pgx.Conn
	chunkRows int
	fields    []*table.Field
	decoders  []decoder
	result    *pgconn.ResultReader
	rowsRead  int
	// last tells how much room the next chunk needs.
	last []table.Array
}

// start leaves it to the server to refuse a query that writes, or that is several.
func (r *reader) start(ctx context.Context, sql string) error {
	if _, err := r.conn.Exec(ctx, "BEGIN READ ONLY"); err != nil {
		return err
	}
	statement, err := r.conn.PgConn().Prepare(ctx, "", sql, nil)
	if err != nil {
		return err
	}
	if len(statement.Fields) == 0 {
		return errors.New("it gives no columns; write a SELECT")
	}
	types, err := typesOf(ctx, r.conn, statement.Fields)
	if err != nil {
		return err
	}
	var formats []int16
	for i, t := range types {
		t.field.Name = statement.Fields[i].Name
		r.fields = append(r.fields, t.field)
		r.decoders = append(r.decoders, t.decode)
		formats = append(formats, t.format)
	}
	r.last = make([]table.Array, len(types))
	r.result = r.conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, formats)
	return nil
}

// next gives io.EOF only once the server has said that the query is complete.
func (r *reader) next() (table.Chunk, error) {
	batch := table.Batch{Columns: make([]table.Array, len(r.fields))}
	for i, f := range r.fields {
		batch.Columns[i].Values = make([]byte, 0, len(r.last[i].Values))
		batch.Columns[i].Reset(f)
	}
	for size := 0; batch.Rows < r.chunkRows && size < table.ChunkBytes; batch.Rows++ {
		if !r.result.NextRow() {
			if _, err := r.result.Close(); err != nil {
				return table.Chunk{}, fmt.Errorf("it has failed after %d rows: %w", r.rowsRead, err)
			}
			break
		}
		r.rowsRead++
		for i, value := range r.result.Values() {
			size += len(value) + 1
			if value == nil {
				batch.Columns[i].AppendNulls(1)
			} else if err := r.decoders[i](&batch.Columns[i], value); err != nil {
				return table.Chunk{}, fmt.Errorf("row %d, column %s: %w",
					r.rowsRead, errtext.Quote(r.fields[i].Name), err)
			}
		}
	}
	if batch.Rows == 0 {
		return table.Chunk{}, io.EOF
	}
	copy(r.last, batch.Columns)
	return table.Chunk{Batch: batch}, nil
}

// close stops a query that the server is still working on. Else it leaves a pooler a connection to use again.
func (r *reader) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if r.conn.PgConn().IsBusy() {
		_ = r.conn.PgConn().CancelRequest(ctx)
	} else {
		_, _ = r.conn.Exec(ctx, "ROLLBACK")
	}
	database.Close(r.conn)
}

// explain adds the place and the hint that the server has given.
func explain(err error, sql string) error {
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	if !isRefusal {
		return err
	}
	if at, letters := int(refusal.Position)-1, []rune(sql); 0 <= at && at < len(letters) {
		err = fmt.Errorf("%w, on line %d", err, 1+strings.Count(string(letters[:at]), "\n"))
	}
	if refusal.Hint != "" {
		err = fmt.Errorf("%w\n%s", err, refusal.Hint)
	}
	return err
}
