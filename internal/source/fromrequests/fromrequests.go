// Package fromrequests answers core NATS requests with the stages of a running pipeline. Nothing of a
// request is stored.
package fromrequests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/semaphore"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/engine"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet"
	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/output/tostream"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/metrics"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/wire"
)

// requestCost is about the memory of one, besides its rows.
const requestCost = 8 << 10

// The codes of a reply that is an error.
const codeUnreadable, codeTooLarge, codeAway, codeLate = "400", "413", "503", "504"

// Config describes a Server.
type Config struct {
	jet.Config
	Subject  string
	Deadline time.Duration
	Stages   []engine.Stage
	// Format is that of the replies. If it is empty, each has that of its request.
	Format message.Format
	// Model is the name in the headers.
	Model string
	// MaxMessageBytes bounds what one request may decode to, and MaxBytes all that wait.
	MaxMessageBytes, MaxBytes int
	Metrics                   *metrics.Set
}

// Server runs once.
type Server struct {
	config Config
	parser *message.Parser
	room   *semaphore.Weighted
	// unanswered counts the requests that have had no reply.
	unanswered       sync.WaitGroup
	answered, failed atomic.Int64
	duration         metrics.Histogram
}

// Check refuses a subject that a stream would answer too.
func Check(ctx context.Context, js jetstream.JetStream, subject string) error {
	stream, err := streams.Find(ctx, js, subject)
	if err == nil {
		return fmt.Errorf("%s: stream %s stores %q, and would answer its requests first; choose another subject",
			setting.Serve, stream.CachedInfo().Config.Name, subject)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}

// New starts nothing.
func New(config Config) *Server {
	s := &Server{config: config, parser: message.NewParser(config.MaxMessageBytes)}
	s.room = semaphore.NewWeighted(int64(config.MaxBytes))
	s.duration = config.Metrics.Histogram("volley.request.duration", "s", "Time to answer a request.", metrics.Seconds)
	config.Metrics.Counter("volley.requests", "{request}", "Requests by outcome.", func(report metrics.Report) {
		report(s.answered.Load(), "outcome", "answered")
		report(s.failed.Load(), "outcome", "error")
	})
	return s
}

var notInServiceName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Start takes requests until stop is called, which waits for their replies. The stages have to run until then.
func (s *Server) Start(ctx context.Context) (stop func(), err error) {
	// On the pipeline's connection, a request would queue behind the backlog's messages.
	options := s.config.JetStream.Conn().Opts
	options.NoCallbacksAfterClientClose = true
	conn, err := options.Connect()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", setting.Serve, err)
	}
	handle := func(request micro.Request) { s.handle(ctx, request) }
	service, err := micro.AddService(conn, micro.Config{
		Name:        notInServiceName.ReplaceAllString(s.config.Name, "_"),
		Version:     wire.Format + ".0.0",
		Description: "Volley scores the rows of each request",
		QueueGroup:  s.config.Name,
		Endpoint:    &micro.EndpointConfig{Subject: s.config.Subject, Handler: micro.HandlerFunc(handle)},
	})
	if err == nil {
		err = conn.Flush()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s: %w", setting.Serve, err)
	}
	return func() { s.stop(conn, service) }, nil
}

func (s *Server) stop(conn *nats.Conn, service micro.Service) {
	defer conn.Close()
	_ = service.Stop()
	// The requests that are on their way have been handled when the barrier is reached.
	handled := make(chan struct{})
	if conn.FlushTimeout(s.config.Deadline) != nil || conn.Barrier(func() { close(handled) }) != nil {
		return
	}
	<-handled
	s.unanswered.Wait()
}

// pending is a request that gets one reply.
type pending struct {
	server  *Server
	request micro.Request
	began   time.Time
	once    sync.Once
}

func (s *Server) handle(ctx context.Context, request micro.Request) {
	if request.Reply() == "" {
		return
	}
	s.unanswered.Add(1)
	p := &pending{server: s, request: request, began: time.Now()}
	for _, stage := range s.config.Stages {
		if problem := stage.Demand().Problem; problem != nil {
			p.refuse(codeAway, fmt.Errorf("the pipeline is waiting out an outage: %w", problem))
			return
		}
	}
	var rows table.Table
	format := message.FormatOf(request.Headers(), request.Data())
	extraBytes, err := s.parser.ParseInto(&rows, format, request.Data())
	if err != nil {
		p.refuse(codeUnreadable, fmt.Errorf("the request is unreadable: %w", err))
		return
	}
	cost := int64(min(requestCost+2*len(request.Data())+extraBytes, s.config.MaxBytes))
	if !s.room.TryAcquire(cost) {
		p.refuse(codeAway, fmt.Errorf("too many requests are waiting; add workers, or raise %s", setting.Memory))
		return
	}
	w := engine.Aside(&rows)
	w.IsRequest = true
	w.Origin = &jet.Delivery{Format: format}
	w.Payload = request.Data()
	deadline := time.AfterFunc(s.config.Deadline, func() {
		p.refuse(codeLate, fmt.Errorf("there is no score after %s (%s)", s.config.Deadline, setting.Deadline))
	})
	engine.Pass(ctx, s.config.Stages, w, func(w *engine.Work) {
		deadline.Stop()
		p.answer(w, cmp.Or(s.config.Format, format))
		w.Discard()
		s.room.Release(cost)
	})
}

func (p *pending) answer(w *engine.Work, format message.Format) {
	if w.Err != nil {
		p.refuse(codeUnreadable, w.Err)
		return
	}
	data, err := tostream.Encode(w, format)
	header := nats.Header{wire.HeaderFormat: {wire.Format}, wire.HeaderModel: {p.server.config.Model}}
	if w.Version != "" {
		header.Set(wire.HeaderModelVersion, w.Version)
	}
	message.Label(header, data)
	size := (&nats.Msg{Header: header, Data: data}).Size()
	if int64(size) > p.server.config.JetStream.Conn().MaxPayload() {
		err = fmt.Errorf("the reply would have %d bytes, more than the server's max_payload; send fewer rows", size)
	}
	if err != nil {
		p.refuse(codeTooLarge, err)
		return
	}
	p.reply(&p.server.answered, data, header)
}

func (p *pending) refuse(code string, reason error) {
	header := nats.Header{micro.ErrorCodeHeader: {code}, micro.ErrorHeader: {errtext.OneLine(reason.Error())}}
	p.reply(&p.server.failed, nil, header)
}

// reply drops an error, as the requester then has its own timeout.
func (p *pending) reply(count *atomic.Int64, data []byte, header nats.Header) {
	p.once.Do(func() {
		_ = p.request.Respond(data, micro.WithHeaders(micro.Headers(header)))
		count.Add(1)
		p.server.duration.Record(time.Since(p.began).Seconds())
		p.server.unanswered.Done()
	})
}
