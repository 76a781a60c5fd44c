package fromstream

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/internal/wire"
)

const (
	// markEvery is how often a consumer's mark is renewed, if it has only moved on.
	markEvery    = 10 * time.Second
	auditTimeout = 5 * time.Second
)

// audit finds input that the broker has removed unscored. One goroutine at a time runs it.
type audit struct {
	// before is the mark that the next sighting is compared with. It is of the consumer that was created then.
	before  streams.Mark
	created time.Time
	// oldestHeld was this worker's at the last sighting.
	oldestHeld uint64
	savedAt    time.Time

	loss atomic.Pointer[streams.Loss]
	// lost counts the messages that this worker has reported.
	lost atomic.Int64
}

// Audit is for before the first pull, and for after the last message has been handed back. It waits for no broker.
func (s *Source) Audit(ctx context.Context) {
	if s.config.JetStream.Conn().IsConnected() {
		s.checkInput(context.WithoutCancel(ctx), true)
	}
}

func (s *Source) keepAuditing(ctx context.Context) {
	for outage.Sleep(ctx, time.Second) {
		s.checkInput(ctx, false)
	}
}

// checkInput changes nothing if the broker does not answer, so the next check finds the same.
func (s *Source) checkInput(ctx context.Context, isIdle bool) {
	if s.config.Rescore != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	now, info, err := s.sight(ctx)
	if err != nil {
		return
	}
	a := &s.audit
	a.adopt(info)
	now.Stuck = s.stuck()
	now.Loss = a.before.Loss
	losses := []streams.Loss{now.skippedSince(a.before)}
	switch {
	case isIdle && s.consumed.Load() > 0:
		losses = append(losses, now.abandonedSince(now.Mark))
	case isIdle && info.NumWaiting == 0:
		losses = append(losses, now.abandonedSince(a.before))
	}
	if isIdle && now.Stuck < now.first {
		now.Stuck = 0
	}
	for _, loss := range losses {
		if loss.Messages == 0 {
			continue
		}
		loss.Noticed = time.Now()
		if s.config.Lost(ctx, loss) != nil {
			return
		}
		s.config.Logger.Error(loss.Error())
		a.lost.Add(int64(loss.Messages))
		now.Loss = loss
	}
	hasLoss := now.Loss != a.before.Loss
	isNews := hasLoss || now.Stuck != a.before.Stuck || now.Waiting > 0 && a.before.Waiting == 0 && !now.isAllInput
	if hasLoss || !now.awaits(a.before) {
		a.before = now.Mark
	}
	a.before.Stuck = now.Stuck
	a.loss.Store(&now.Loss)
	if isIdle || isNews || time.Since(a.savedAt) >= markEvery {
		s.saveMark(ctx, info)
	}
}

// adopt goes on from the mark that an earlier worker has left, or with which another has reported a loss.
func (a *audit) adopt(info *jetstream.ConsumerInfo) {
	saved, isSaved := streams.MarkIn(info)
	switch isNew := !info.Created.Equal(a.created); {
	case isSaved && (isNew || saved.Loss.Noticed.After(a.before.Loss.Noticed)):
		a.before = saved
	case isNew:
		a.before = streams.Mark{Reached: info.Delivered.Stream, Deliveries: info.Delivered.Consumer}
	}
	a.created = info.Created
}

// stuck is the first message that was handed back, or that has been held since the last check.
func (s *Source) stuck() uint64 {
	oldest, isHandedBack := s.acks.oldest()
	wasOldest := s.audit.oldestHeld
	s.audit.oldestHeld = oldest
	if isHandedBack || oldest == wasOldest {
		return oldest
	}
	return 0
}

// sight asks for the stream first. What is gone by then, and not delivered afterwards, never will be.
func (s *Source) sight(ctx context.Context) (now sighting, info *jetstream.ConsumerInfo, err error) {
	stream, err := s.config.JetStream.Stream(ctx, s.consumer.info().Stream)
	if err != nil {
		return now, nil, err
	}
	earlier := stream.CachedInfo()
	info, err = s.consumer.refresh(ctx)
	if err != nil {
		return now, nil, err
	}
	later, err := stream.Info(ctx)
	if err != nil {
		return now, nil, err
	}
	if !later.Created.Equal(earlier.Created) {
		return now, nil, jetstream.ErrStreamNotFound
	}
	now = sighting{
		stream:     info.Stream,
		first:      max(1, earlier.State.FirstSeq),
		hasHoles:   later.State.NumDeleted > 0,
		isAllInput: streams.IsAllInput(later.Config, info.Config),
	}
	now.Reached = max(info.Delivered.Stream, now.first-1)
	now.Deliveries = info.Delivered.Consumer
	now.Waiting = info.NumPending
	now.Last = later.State.LastSeq
	return now, info, nil
}

// saveMark changes only a consumer that Volley made. If it fails, an older mark serves.
func (s *Source) saveMark(ctx context.Context, info *jetstream.ConsumerInfo) {
	settings := info.Config
	text, _ := json.Marshal(s.audit.before)
	if settings.Metadata[wire.MetaFormat] == "" || settings.Metadata[wire.MetaMark] == string(text) {
		return
	}
	settings.Metadata = maps.Clone(settings.Metadata)
	settings.Metadata[wire.MetaMark] = string(text)
	_, _ = s.config.JetStream.UpdateConsumer(ctx, info.Stream, settings)
	s.audit.savedAt = time.Now()
}

// Loss is the latest that any worker has found, or zero.
func (s *Source) Loss() streams.Loss { return *cmp.Or(s.audit.loss.Load(), &streams.Loss{}) }
