// Package kv is a NATS key-value bucket as the store of a lookup.
package kv

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/stage/lookup"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

const streamPrefix = "KV_"

// Store sends the requests for all keys before it reads an answer. The client's own Get waits for each.
type Store struct {
	js     jetstream.JetStream
	bucket string

	// subjects is what comes before a key in the stream.
	subjects string
	// isDirect says that any replica answers, and hasReplicas that one may be behind.
	isDirect, hasReplicas bool

	inbox   string
	answers *nats.Subscription
	arrived chan *nats.Msg
	// sent numbers the requests, so that a late answer is not taken for that of another.
	sent int
}

// maxInFlight is no less than a lookup fetches at once.
const maxInFlight = 4096

// New connects nothing, so that a config can be checked before there is a broker.
func New(js jetstream.JetStream, bucket string) *Store { return &Store{js: js, bucket: bucket} }

// Check implements lookup.Store.
func (s *Store) Check(ctx context.Context) (blank []byte, err error) {
	if s.js == nil {
		return nil, fmt.Errorf("a bucket needs a server; give %s", setting.NATS)
	}
	if !s.js.Conn().IsConnected() {
		return nil, fmt.Errorf("%w: not connected", lookup.ErrAway)
	}
	stream, err := s.js.Stream(ctx, streamPrefix+s.bucket)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, fmt.Errorf("%w; correct its name, or fill it first", jetstream.ErrBucketNotFound)
	case errors.Is(err, jetstream.ErrInvalidStreamName):
		return nil, jetstream.ErrInvalidBucketName
	case err != nil:
		return nil, fmt.Errorf("%w: %w", lookup.ErrAway, err)
	}
	config := stream.CachedInfo().Config
	s.isDirect = config.AllowDirect
	s.hasReplicas = config.Replicas > 1
	s.subjects = "$KV." + s.bucket + "."
	if config.Mirror != nil {
		s.subjects = "$KV." + strings.TrimPrefix(config.Mirror.Name, streamPrefix) + "."
	}
	return nil, stored.CheckFormat("the bucket", config.Metadata[wire.MetaFormat])
}

// Fetch implements lookup.Store.
func (s *Store) Fetch(ctx context.Context, keys []string, entries []lookup.Entry) error {
	if err := s.listen(); err != nil {
		return err
	}
	if !s.isDirect {
		return s.askLeader(ctx, keys, entries)
	}
	direct := s.api("DIRECT.GET.") + "." + s.subjects
	request := func(key string) (string, []byte) { return direct + key, nil }
	if err := s.ask(ctx, keys, entries, request, readDirect); err != nil || !s.hasReplicas {
		return err
	}
	// A replica that is catching up lacks keys that are there.
	return s.askLeader(ctx, keys, entries)
}

func (s *Store) askLeader(ctx context.Context, keys []string, entries []lookup.Entry) error {
	subject := s.api("STREAM.MSG.GET.")
	request := func(key string) (string, []byte) {
		// A key has no character that JSON would escape.
		return subject, []byte(`{"last_by_subj":"` + s.subjects + key + `"}`)
	}
	return s.ask(ctx, keys, entries, request, readFromLeader)
}

func (s *Store) api(call string) string {
	options := s.js.Options()
	prefix := jetstream.DefaultAPIPrefix
	if options.Domain != "" {
		prefix = "$JS." + options.Domain + ".API."
	} else if options.APIPrefix != "" {
		prefix = strings.TrimSuffix(options.APIPrefix, ".") + "."
	}
	return prefix + call + streamPrefix + s.bucket
}

func (s *Store) listen() (err error) {
	if s.answers == nil {
		s.inbox = s.js.Conn().NewInbox() + "."
		s.arrived = make(chan *nats.Msg, maxInFlight)
		s.answers, err = s.js.Conn().ChanSubscribe(s.inbox+"*", s.arrived)
	}
	return err
}

// ask is for the keys that have no value yet.
func (s *Store) ask(
	ctx context.Context, keys []string, entries []lookup.Entry,
	request func(key string) (subject string, data []byte), read func(*nats.Msg) (lookup.Entry, error),
) error {
	first := s.sent
	s.sent += len(keys)
	isOpen := make([]bool, len(keys))
	open := 0
	for i, key := range keys {
		if entries[i].Value != nil {
			continue
		}
		subject, data := request(key)
		if err := s.js.Conn().PublishRequest(subject, s.inbox+strconv.Itoa(first+i), data); err != nil {
			return err
		}
		isOpen[i] = true
		open++
	}
	for open > 0 {
		answer, err := s.next(ctx)
		if err != nil {
			return err
		}
		number, _ := strconv.Atoi(answer.Subject[len(s.inbox):])
		if i := number - first; i >= 0 && i < len(keys) && isOpen[i] {
			isOpen[i] = false
			open--
			if entries[i], err = read(answer); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) next(ctx context.Context) (*nats.Msg, error) {
	select {
	case answer := <-s.arrived:
		return answer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close implements lookup.Store.
func (s *Store) Close() {
	if s.answers != nil {
		_ = s.answers.Unsubscribe()
	}
}
