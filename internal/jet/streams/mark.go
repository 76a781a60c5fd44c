package streams

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/wire"
)

// alarmFor is how long a loss is held against a pipeline.
const alarmFor = time.Hour

// Mark is how far a consumer has got. The broker does not tell of input that it removes, so that is
// found by comparing two marks. Workers keep the latest in the consumer's metadata, to outlast them.
type Mark struct {
	// Reached is the last sequence that was delivered or removed, and Deliveries counts all so far.
	Reached    uint64 `json:"reached"`
	Deliveries uint64 `json:"deliveries"`
	// Waiting are the input's messages after it, of which none is later than Last.
	Waiting uint64 `json:"waiting"`
	Last    uint64 `json:"last"`
	// Stuck is the first message that was delivered and is not getting finished, or zero.
	Stuck uint64 `json:"stuck,omitempty"`
	// Loss is the latest.
	Loss Loss `json:"loss,omitzero"`
}

// Loss is input that was removed unscored: at least Messages of those from From to To.
type Loss struct {
	Stream   string    `json:"stream"`
	From     uint64    `json:"from"`
	To       uint64    `json:"to"`
	Messages uint64    `json:"messages"`
	Noticed  time.Time `json:"noticed"`
}

func (l Loss) Error() string {
	count := fmt.Sprintf("%d messages, the sequences %d to %d,", l.Messages, l.From, l.To)
	if l.Messages <= l.To-l.From {
		count = fmt.Sprintf("at least %d of the messages from sequence %d to %d", l.Messages, l.From, l.To)
	}
	return fmt.Sprintf("input was lost: stream %s removed %s before they were scored; "+
		"send them again, and raise its max_age or its limits, or set its discard policy to new", l.Stream, count)
}

// Alarm is nil unless the loss is recent.
func (l Loss) Alarm() error {
	if time.Since(l.Noticed) > alarmFor {
		return nil
	}
	return l
}

// MarkIn is the one that a worker has left in the consumer, if any has.
func MarkIn(consumer *jetstream.ConsumerInfo) (m Mark, isThere bool) {
	err := json.Unmarshal([]byte(consumer.Config.Metadata[wire.MetaMark]), &m)
	return m, err == nil
}

// IsAllInput reports whether the consumer is to get every message of its stream.
func IsAllInput(stream jetstream.StreamConfig, consumer jetstream.ConsumerConfig) bool {
	filters := consumer.FilterSubjects
	if len(filters) == 0 {
		filters = []string{cmp.Or(consumer.FilterSubject, ">")}
	}
	isOther := func(subject string) bool {
		return !slices.ContainsFunc(filters, func(filter string) bool { return covers(filter, subject) })
	}
	hasCopies := stream.Mirror != nil || len(stream.Sources) > 0
	skipsSome := consumer.DeliverPolicy == jetstream.DeliverLastPerSubjectPolicy
	return !hasCopies && !skipsSome && !slices.ContainsFunc(stream.Subjects, isOther)
}
