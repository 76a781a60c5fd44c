package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/mod/semver"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// Needs is what a pipeline asks of its streams and consumer.
type Needs struct {
	Route
	AckWait time.Duration
	// Pending is how many one-row messages one worker holds at full speed.
	Pending int
	// Routes are the patterns of further subjects that it writes to.
	Routes []string
}

func (n Needs) targets() []target {
	all := n.Route.targets()
	for _, pattern := range n.Routes {
		all = append(all, target{setting.Route.String(), pattern})
	}
	return all
}

// Preflight vets what exists already, and changes nothing. The consumer is the
// route's own, unless one is given. The error is for what cannot work.
func Preflight(
	ctx context.Context, js jetstream.JetStream, needs Needs, consumer jetstream.Consumer,
) (warnings []string, err error) {
	p := preflight{Needs: needs, server: "v" + js.Conn().ConnectedServerVersion()}
	if err := CheckOneStream(ctx, js, needs.Input); consumer == nil && errors.Is(err, ErrSeveralStreams) {
		return nil, err
	}
	input, err := Find(ctx, js, needs.Input)
	if err == nil {
		p.checkInput(input.CachedInfo())
		if consumer == nil {
			consumer, err = input.Consumer(ctx, needs.Name)
		}
	}
	if consumer != nil {
		input, err = js.Stream(ctx, consumer.CachedInfo().Stream)
		if err != nil {
			return nil, fmt.Errorf("the stream of consumer %q: %w", needs.Name, err)
		}
		p.checkConsumer(consumer.CachedInfo(), input.CachedInfo().Config.Subjects)
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, fmt.Errorf("consumer %q: %w", needs.Name, err)
	}
	for _, target := range needs.targets() {
		switch stream, err := Find(ctx, js, target.subject); {
		case err == nil:
			p.checkTarget(target, stream.CachedInfo())
		case !errors.Is(err, jetstream.ErrStreamNotFound):
			return nil, err
		}
	}
	return p.warnings, errors.Join(p.errors...)
}

type preflight struct {
	Needs
	// server is the broker's version.
	server   string
	warnings []string
	errors   []error
}

func (p *preflight) warn(when bool, format string, args ...any) {
	if when {
		p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
	}
}

func (p *preflight) refuse(when bool, format string, args ...any) {
	if when {
		p.errors = append(p.errors, fmt.Errorf(format, args...))
	}
}

func hasLimit(c jetstream.StreamConfig) bool { return c.MaxMsgs > 0 || c.MaxBytes > 0 }

// DropsOld holds for a stream that makes room for new messages.
func DropsOld(c jetstream.StreamConfig) bool {
	dropsWhenFull := c.Discard == jetstream.DiscardOld && hasLimit(c)
	dropsBySubject := c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject
	return dropsWhenFull || dropsBySubject
}

// checkDurable refuses what loses confirmed messages. Before 2.12, each replica decides alone that a stream is full.
func (p *preflight) checkDurable(c jetstream.StreamConfig) {
	isOldServer := semver.IsValid(p.server) && semver.Compare(p.server, "v2.12.0") < 0
	refusesWhenFull := c.Discard == jetstream.DiscardNew && hasLimit(c)
	p.refuse(isOldServer && refusesWhenFull && c.Replicas > 1 && c.Retention == jetstream.LimitsPolicy,
		"stream %s has replicas and a limit, and NATS %s can lose confirmed messages of such a stream "+
			"once it has been full; upgrade to 2.12 or later, or run: "+
			"nats stream edit %[1]s --max-msgs=-1 --max-bytes=-1",
		c.Name, p.server)
	p.refuse(c.PersistMode == jetstream.AsyncPersistMode, "stream %s persists asynchronously, and loses confirmed "+
		"messages if the server is killed; that cannot be changed, so create it anew with the default mode", c.Name)
}

func (p *preflight) checkInput(info *jetstream.StreamInfo) {
	p.checkDurable(info.Config)
	if transform := info.Config.SubjectTransform; hidesFrom(transform, p.Input) {
		p.refuse(true, "input stream %s stores messages as %q, where a consumer of %q does not see them; "+
			"remove its subject transform, or give an %s that covers both",
			info.Config.Name, transform.Destination, p.Input, setting.Input)
	}
}

func (p *preflight) checkConsumer(info *jetstream.ConsumerInfo, streamSubjects []string) {
	c, name := info.Config, info.Name
	p.AckWait = c.AckWait
	p.errors = append(p.errors, stored.CheckFormat("consumer "+name, c.Metadata[wire.MetaFormat]))
	output, recorded := c.Metadata[wire.MetaOutput]
	p.refuse(recorded && output != p.Output,
		"consumer %s belongs to a pipeline with output %q, not %q, and each would get only some of the results; "+
			"give the same %s to join it, or another %s with %s %q to score that stream anew",
		name, output, p.Output, setting.Output, setting.Name, setting.Input, p.Input)
	filters := c.FilterSubjects
	if c.FilterSubject != "" {
		filters = []string{c.FilterSubject}
	}
	p.refuse(len(filters) > 0 && !slices.Contains(filters, p.Input),
		"consumer %s reads %q, not %s %q; choose another %s, or delete the consumer",
		name, filters, setting.Input, p.Input, setting.Name)
	if len(filters) == 0 {
		filters = streamSubjects
	}
	for _, target := range p.targets() {
		p.refuse(slices.ContainsFunc(filters, func(filter string) bool { return Overlap(filter, target.subject) }),
			"consumer %s would read what is written to %s %q; choose another subject",
			name, target.setting, target.subject)
	}
	p.refuse(c.AckPolicy != jetstream.AckExplicitPolicy,
		"consumer %s has ack policy %s, which loses rows; create it with explicit acks", name, c.AckPolicy)
	p.refuse(len(c.PriorityGroups) > 0,
		"consumer %s has priority groups, which the worker cannot pull from; create it without them", name)
	p.refuse(c.HeadersOnly, "consumer %s delivers headers only; create it without that setting", name)
	p.errors = append(p.errors, CheckMaxDeliver(info))
	p.warn(len(c.BackOff) > 0,
		"consumer %s has a BackOff, which makes its AckWait %s; remove it, as the worker paces its own retries",
		name, c.AckWait)
	p.warn(c.MaxAckPending > 0 && c.MaxAckPending < p.Pending,
		"consumer %s has MaxAckPending %d, and each worker needs %d to fill its batches from one-row messages; "+
			"raise it, or set it to -1", name, c.MaxAckPending, p.Pending)
}

// CheckMaxDeliver refuses a consumer that gives up on messages.
func CheckMaxDeliver(info *jetstream.ConsumerInfo) error {
	if info.Config.MaxDeliver <= 0 {
		return nil
	}
	return fmt.Errorf("consumer %s has MaxDeliver %d, so a message that is handed back that often is never scored; "+
		"run: nats consumer edit %s %[1]s --max-deliver=-1", info.Name, info.Config.MaxDeliver, info.Stream)
}

func (p *preflight) checkTarget(t target, info *jetstream.StreamInfo) {
	c := info.Config
	p.checkDurable(c)
	what := fmt.Sprintf("stream %s (%s)", c.Name, t.setting)
	p.refuse(c.NoAck || c.Sealed,
		"%s is sealed or has NoAck set, so nothing can be stored in it for sure; choose another subject", what)
	feedsInput := c.RePublish != nil && Overlap(c.RePublish.Destination, p.Input)
	p.refuse(feedsInput && (c.RePublish.Source == "" || Overlap(c.RePublish.Source, t.subject)),
		"%s republishes to %s %q, which would score its own results without end; change one of them",
		what, setting.Input, p.Input)
	p.warn(DropsOld(c), "%s discards old messages when it is full, read or not; "+
		"set its discard policy to new, and the worker will wait instead", what)
	p.warn(c.Duplicates < 2*p.AckWait, "%s has a duplicate window of %s, "+
		"so a message redelivered after the AckWait of %s may be stored twice; raise it to %s or more",
		what, c.Duplicates, p.AckWait, 2*p.AckWait)
	p.refuse(c.Retention == jetstream.InterestPolicy && info.State.Consumers == 0,
		"%s has interest retention and no consumer, so it drops all that it is sent; run first: nats consumer add %s",
		what, c.Name)
}
