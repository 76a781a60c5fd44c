// Package streams finds, creates and vets the streams and the consumer of a pipeline.
package streams

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// Find returns the stream that covers a subject. If there is none, the error
// is jetstream.ErrStreamNotFound.
func Find(ctx context.Context, js jetstream.JetStream, subject string) (jetstream.Stream, error) {
	name, err := js.StreamNameBySubject(ctx, subject)
	var stream jetstream.Stream
	if err == nil {
		stream, err = js.Stream(ctx, name)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders) && js.Conn().ConnectedClusterName() == "":
		return nil, fmt.Errorf("the server has no JetStream for this account; start it with -js, or check %s",
			setting.Domain)
	case err != nil:
		return nil, fmt.Errorf("looking for the stream of %q: %w", subject, err)
	}
	return stream, stored.CheckFormat("stream "+name, stream.CachedInfo().Config.Metadata[wire.MetaFormat])
}

// Ensure is Find, but creates a missing stream. Zero replicas is three in a
// cluster and else one.
func Ensure(ctx context.Context, js jetstream.JetStream, subject string, replicas int) (jetstream.Stream, error) {
	stream, err := Find(ctx, js, subject)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	config := jetstream.StreamConfig{
		Name:     strings.ToUpper(Name(subject)),
		Subjects: []string{subject},
		// If someone adds a limit later, it must push back and not drop messages.
		Discard:  jetstream.DiscardNew,
		Metadata: map[string]string{wire.MetaFormat: wire.Format},
	}
	create := func(replicas int) (jetstream.Stream, error) {
		config.Replicas = replicas
		return js.CreateStream(ctx, config)
	}
	stream, err = withReplicas(js, replicas, create)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		config.Name += fmt.Sprintf("_%08X", crc32.ChecksumIEEE([]byte(subject)))
		stream, err = withReplicas(js, replicas, create)
	}
	if err == nil {
		return stream, nil
	}
	// Another worker may have been quicker.
	if stream, findErr := Find(ctx, js, subject); findErr == nil {
		return stream, nil
	}
	if hasCode(err, errCodeMaxBytesRequired) {
		return nil, errNeedsMaxBytes(subject)
	}
	return nil, fmt.Errorf("creating a stream for %q with %d replicas: %w; check %s, or create the stream yourself",
		subject, config.Replicas, err, setting.Replicas)
}

const errCodeNotClustered, errCodeMaxBytesRequired = 10074, 10113

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}

func errNeedsMaxBytes(subject string) error {
	return fmt.Errorf("the account requires max_bytes of every stream, and none covers %q; "+
		"create one yourself, with that limit and the discard policy new", subject)
}

// withReplicas creates something with so many, or for zero with three in a cluster and else one.
func withReplicas[T any](js jetstream.JetStream, replicas int, create func(replicas int) (T, error)) (T, error) {
	if replicas > 0 || js.Conn().ConnectedClusterName() == "" {
		return create(max(1, replicas))
	}
	created, err := create(3)
	if hasCode(err, errCodeNotClustered) {
		// A leaf node gives its own name as that of a cluster.
		return create(1)
	}
	return created, err
}

// EnsureBucket finds a key-value bucket, or creates it as Ensure would a stream.
func EnsureBucket(
	ctx context.Context, js jetstream.JetStream, config jetstream.KeyValueConfig,
) (jetstream.KeyValue, error) {
	bucket, err := js.KeyValue(ctx, config.Bucket)
	if !errors.Is(err, jetstream.ErrBucketNotFound) {
		return bucket, err
	}
	config.Metadata = map[string]string{wire.MetaFormat: wire.Format}
	return withReplicas(js, config.Replicas, func(replicas int) (jetstream.KeyValue, error) {
		config.Replicas = replicas
		return js.CreateKeyValue(ctx, config)
	})
}

// MaxMessage is the most bytes, headers included, that the stream takes at once.
func MaxMessage(js jetstream.JetStream, stream jetstream.Stream) int {
	// The file store takes no larger record, whatever max_payload says. A record has the subject and more.
	const maxRecord, recordOverhead = 32 << 20, maxSubjectLength + 64
	config := stream.CachedInfo().Config
	limit := min(js.Conn().MaxPayload(), maxRecord-recordOverhead)
	if config.MaxMsgSize > 0 {
		limit = min(limit, int64(config.MaxMsgSize))
	}
	if config.MaxBytes > recordOverhead {
		limit = min(limit, config.MaxBytes-recordOverhead)
	}
	return int(limit)
}
