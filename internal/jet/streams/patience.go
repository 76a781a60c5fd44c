package streams

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/report/outage"
)

// setUpPatience outlasts an election. It has an end since a request that the
// user's permissions forbid also looks like one that timed out.
const setUpPatience = time.Minute

// Patiently repeats a set-up for as long as the broker seems to be between leaders.
func Patiently(ctx context.Context, log *slog.Logger, setUp func() error) error {
	began := time.Now()
	waiting := outage.New(log, "waiting for JetStream", "")
	return backoff.Retry(func() error {
		err := setUp()
		if err == nil || !isPassing(err) || ctx.Err() != nil || time.Since(began) > setUpPatience {
			return backoff.Permanent(err)
		}
		waiting.Fail(err)
		return err
	}, backoff.WithContext(outage.Backoff(), ctx))
}

const errCodeUnavailable, errCodeNoPeers, errCodeConsumerOffline, errCodeStreamOffline = 10008, 10005, 10119, 10118

func isPassing(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return slices.Contains([]jetstream.ErrorCode{
			errCodeUnavailable, errCodeConsumerOffline, errCodeStreamOffline,
		}, refusal.ErrorCode) ||
			refusal.ErrorCode == errCodeNoPeers && strings.Contains(refusal.Description, "offline")
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout) ||
		errors.Is(err, nats.ErrNoResponders)
}
