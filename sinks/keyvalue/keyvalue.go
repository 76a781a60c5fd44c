// Package keyvalue keeps the newest scores of each entity in a NATS key-value
// bucket, as a JSON object. Newest goes by the input stream, so a redelivery is harmless.
package keyvalue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/schema/cells"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/spool"
)

const (
	writers = 64
	// headerRoom is for the header that makes a write conditional.
	headerRoom = 128
)

// Config describes the sink.
type Config struct {
	JetStream jetstream.JetStream
	// Bucket is created if it is missing, with so many Replicas: by default three in a cluster.
	Bucket   string
	Replicas int
	// Key lists the columns that name an entity.
	Key    []string
	Logger *slog.Logger
}

// Open finds or creates the bucket.
func Open(ctx context.Context, config Config) (sinks.Closer, error) {
	if len(config.Key) == 0 {
		return nil, errors.New("name the columns of the key, as in kv:scores?key=user_id")
	}
	js := config.JetStream
	settings := jetstream.KeyValueConfig{Bucket: config.Bucket, Replicas: config.Replicas}
	bucket, err := streams.EnsureBucket(ctx, js, settings)
	var stream jetstream.Stream
	if err == nil {
		stream, err = streams.Find(ctx, js, "$KV."+config.Bucket+".>")
	}
	if err != nil {
		return nil, fmt.Errorf("bucket %q: %w", config.Bucket, err)
	}
	s := &store{
		bucket: bucket,
		key:    config.Key,
		limit:  streams.MaxMessage(js, stream) - headerRoom,
		spool:  spool.New("kv", config.Logger),
	}
	return s.spool.Start(s), nil
}

type store struct {
	bucket jetstream.KeyValue
	key    []string
	limit  int
	spool  *spool.Spool
}

type value struct {
	place spool.Place
	json  []byte
	row   spool.Row
}

func (s *store) Store(ctx context.Context, entries []*spool.Entry, _ bool) {
	newest := map[string]value{}
	for _, e := range entries {
		s.gather(e, newest)
	}
	if s.spool.Persist(ctx, func() error { return s.putAll(ctx, newest) }) {
		for _, e := range entries {
			e.Finish()
		}
	}
}

// gather leaves failed rows out, so that an entity keeps its last score.
func (s *store) gather(e *spool.Entry, newest map[string]value) {
	columns, err := e.Find(s.key)
	if err != nil {
		e.RefuseAll(err)
		return
	}
	e.MakeGapsNull(columns)
	end := append(listsOf(e.Fields, columns), '}')
	for _, row := range e.Rows {
		key := keyOf(row, columns)
		object := table.AppendJSONObject(nil, row.Columns, row.At)
		v := value{row.Place, append(object[:len(object)-1], end...), row}
		switch err := row.CheckKey(columns); {
		case row.Failed:
		case err != nil:
			row.Refuse(err)
		case len(key) > schema.MaxKeyBytes:
			row.Refuse(fmt.Errorf("its key has %d bytes, and the limit is %d", len(key), schema.MaxKeyBytes))
		case len(v.json) > s.limit:
			row.Refuse(fmt.Errorf("its value has %d bytes, and the bucket takes %d; keep fewer columns",
				len(v.json), s.limit))
		case v.place.Compare(newest[key].place) >= 0:
			newest[key] = v
		}
	}
}

func keyOf(row spool.Row, columns []int) string {
	var key []byte
	for _, c := range columns {
		if a, i := row.Columns[c].At(row.At); a != nil {
			key = schema.AppendKeyPart(key, schema.AppendValue(nil, a, i))
		}
	}
	return string(key)
}

// listsOf tells a lookup which texts of a value are not what they seem.
func listsOf(fields []*table.Field, key []int) []byte {
	var binary, untyped []string
	for c, f := range fields {
		if f.Decoded().IsBinary() {
			binary = append(binary, f.Name)
		} else if cells.Untyped(f) && !slices.Contains(key, c) {
			untyped = append(untyped, f.Name)
		}
	}
	return stored.AppendLists(nil, binary, untyped)
}

// putAll removes from the map what it has stored or refused.
func (s *store) putAll(ctx context.Context, values map[string]value) error {
	var done sync.Map
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for key, v := range values {
		group.Go(func() error {
			err := s.put(ctx, key, v)
			if err != nil && !isTooLarge(err) {
				return err
			}
			done.Store(key, err)
			return nil
		})
	}
	err := group.Wait()
	for key, refusal := range done.Range {
		if v := values[key.(string)]; refusal != nil {
			v.row.Refuse(fmt.Errorf("its value has %d bytes: %w", len(v.json), refusal.(error)))
		}
		delete(values, key.(string))
	}
	return err
}

// isTooLarge holds where the bucket's limit has been lowered since Open.
func isTooLarge(err error) bool {
	const errCodeTooLarge = 10054
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == errCodeTooLarge
}

// put writes over the same row too, as a rescoring has to.
func (s *store) put(ctx context.Context, key string, v value) error {
	for {
		old, err := s.bucket.Get(ctx, key)
		switch {
		case errors.Is(err, jetstream.ErrKeyNotFound):
			_, err = s.bucket.Create(ctx, key, v.json)
		case err == nil && placeOf(old.Value()).Compare(v.place) <= 0 && !bytes.Equal(old.Value(), v.json):
			_, err = s.bucket.Update(ctx, key, v.json, old.Revision())
		}
		// Unless another worker wrote in between.
		if !errors.Is(err, jetstream.ErrKeyExists) {
			return err
		}
	}
}

func placeOf(json []byte) spool.Place {
	found := gjson.GetManyBytes(json, wire.SourceTimeColumn, wire.SourceSequenceColumn, wire.SourceRowColumn)
	return spool.Place{Microseconds: found[0].Time().UnixMicro(), Sequence: found[1].Int(), Row: found[2].Int()}
}

func (s *store) Close() {}

// Try implements spool.Trier.
func (s *store) Try(_ context.Context, e *spool.Entry) error {
	_, err := e.Find(s.key)
	return err
}

// Stage implements spool.Stager. A bucket takes one key at a time, so it only finds the rows to refuse.
func (s *store) Stage(ctx context.Context, _ string, entries spool.Entries) (commit func() error, err error) {
	err = entries(func(some []*spool.Entry) error {
		for _, e := range some {
			s.gather(e, map[string]value{})
			e.Finish()
		}
		return context.Cause(ctx)
	})
	return func() error { return spool.StoreAll(ctx, s, entries) }, err
}
