// Package postgres is a table or view as the store of a lookup.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/stage/lookup"
)

// Config describes the table.
type Config struct {
	Connection *pgx.ConnConfig
	Table      pgx.Identifier
	// Key lists the table's columns that name a row.
	Key []string
	// Time, if set, is the column that says how old a row is.
	Time string
}

// Store gives each row as a JSON object.
type Store struct {
	config Config
	conn   *pgx.Conn
	query  string
	// lists ends each value.
	lists []byte
}

// New connects nothing.
func New(config Config) *Store { return &Store{config: config} }

// Check implements lookup.Store.
func (s *Store) Check(ctx context.Context) (blank []byte, err error) {
	if s.conn == nil {
		s.conn, err = pgx.ConnectConfig(ctx, s.config.Connection)
	}
	if database.IsAway(err) {
		err = fmt.Errorf("%w: %w", lookup.ErrAway, err)
	}
	if err == nil {
		blank, err = s.describe(ctx)
	}
	if err == nil {
		// This shows a missing right.
		err = s.Fetch(ctx, nil, nil)
	}
	if err != nil {
		s.Close()
	}
	return blank, err
}

// Fetch finds a key that fails the query by halving, as with text for a column of numbers.
func (s *Store) Fetch(ctx context.Context, keys []string, entries []lookup.Entry) error {
	err := s.fetch(ctx, keys, entries)
	// These classes are bad data, and a domain's constraint.
	isBadData := database.HasCode(err, "22", "23") && len(keys) > 0
	switch {
	case err == nil:
		return nil
	case !isBadData:
		s.Close()
		return err
	case len(keys) == 1:
		refusal, _ := errors.AsType[*pgconn.PgError](err)
		entries[0] = lookup.Entry{Fault: refusal.Message}
		return nil
	}
	clear(entries)
	half := len(keys) / 2
	if err := s.Fetch(ctx, keys[:half], entries[:half]); err != nil {
		return err
	}
	return s.Fetch(ctx, keys[half:], entries[half:])
}

func (s *Store) fetch(ctx context.Context, keys []string, entries []lookup.Entry) error {
	rows, _ := s.conn.Query(ctx, s.query, s.arguments(keys)...)
	var number int
	var value []byte
	var stored *time.Time
	_, err := pgx.ForEachRow(rows, []any{&number, &value, &stored}, func() error {
		entry := &entries[number-1]
		if entry.Value != nil {
			entry.Fault = "several rows of the table have it; name columns that are unique with key="
		}
		entry.Value = append(append(value[:len(value)-1], s.lists...), '}')
		if stored != nil {
			entry.Time = *stored
		}
		return nil
	})
	return err
}

// arguments has an array for each column of the key. What no text in PostgreSQL can be is null there.
func (s *Store) arguments(keys []string) []any {
	arrays := make([][]*string, len(s.config.Key))
	for _, key := range keys {
		for i, part := range schema.KeyParts(key) {
			if !utf8.ValidString(part) || strings.ContainsRune(part, 0) {
				arrays[i] = append(arrays[i], nil)
			} else {
				arrays[i] = append(arrays[i], &part)
			}
		}
	}
	arguments := make([]any, len(arrays))
	for i := range arrays {
		arguments[i] = arrays[i]
	}
	return arguments
}

// Close implements lookup.Store.
func (s *Store) Close() {
	database.Close(s.conn)
	s.conn = nil
}
