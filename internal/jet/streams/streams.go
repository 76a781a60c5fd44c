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

	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/wire"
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
	return stream, CheckFormat("stream "+name, stream.CachedInfo().Config.Metadata[wire.MetaFormat])
}

// CheckFormat refuses what a later release stored. What others made has no format.
func CheckFormat(what, format string) error {
	if format != "" && format != wire.Format {
		return fmt.Errorf("%s has Volley's format %q, and this worker reads format %s; use a newer worker",
			what, format, wire.Format)
	}
	return nil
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
		Replicas: Replicas(js, replicas),
		// If someone adds a limit later, it must push back and not drop messages.
		Discard:  jetstream.DiscardNew,
		Metadata: map[string]string{wire.MetaFormat: wire.Format},
	}
	stream, err = js.CreateStream(ctx, config)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		config.Name += fmt.Sprintf("_%08X", crc32.ChecksumIEEE([]byte(subject)))
		stream, err = js.CreateStream(ctx, config)
	}
	if err == nil {
		return stream, nil
	}
	// Another worker may have been quicker.
	if stream, findErr := Find(ctx, js, subject); findErr == nil {
		return stream, nil
	}
	return nil, fmt.Errorf("creating a stream for %q with %d replicas: %w; check %s, or create the stream yourself",
		subject, config.Replicas, err, setting.Replicas)
}

// Replicas resolves the zero value of Config.Replicas.
func Replicas(js jetstream.JetStream, replicas int) int {
	if replicas == 0 && js.Conn().ConnectedClusterName() != "" {
		return 3
	}
	return max(1, replicas)
}

// MaxMessage is the most bytes, headers included, that the stream takes at once.
func MaxMessage(js jetstream.JetStream, stream jetstream.Stream) int {
	limit := int(js.Conn().MaxPayload())
	if own := int(stream.CachedInfo().Config.MaxMsgSize); own > 0 {
		return min(limit, own)
	}
	return limit
}
