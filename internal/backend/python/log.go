package python

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxLineBytes = 2000
	// lastLines are kept of each process, to show with its crash.
	lastLines = 40
	// A model may print so many lines at once, and then so many a second.
	printBurst, printsPerSecond = 200, 10
	maxRemembered               = 1000
)

// modelLog puts what a model's processes say into the worker's log, and never floods it.
type modelLog struct {
	log          *slog.Logger
	prints       *rate.Limiter
	warnOfFlood  rate.Sometimes
	warnOfStarts rate.Sometimes

	mu   sync.Mutex
	seen map[string]bool
}

func newModelLog(log *slog.Logger) *modelLog {
	return &modelLog{
		log:          log,
		prints:       rate.NewLimiter(printsPerSecond, printBurst),
		warnOfFlood:  rate.Sometimes{Interval: time.Hour},
		warnOfStarts: rate.Sometimes{Interval: time.Minute},
		seen:         map[string]bool{},
	}
}

func (l *modelLog) isNews(topic string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen[topic] || len(l.seen) >= maxRemembered {
		return false
	}
	l.seen[topic] = true
	return true
}

// exception logs one traceback for each place that raises.
func (l *modelLog) exception(a answer) {
	if l.isNews(a.Place) {
		l.log.Warn("the model has raised an exception", "traceback", a.Traceback)
	}
}

func (l *modelLog) failedStart(err error) {
	l.warnOfStarts.Do(func() { l.log.Warn("a further Python process did not start", "error", err) })
}

// printer takes the standard output and error of one process.
type printer struct {
	log  *modelLog
	line []byte
	last []string
}

func (p *printer) Write(text []byte) (int, error) {
	for piece := range bytes.Lines(text) {
		p.line = append(p.line, piece[:min(len(piece), maxLineBytes-len(p.line))]...)
		if piece[len(piece)-1] == '\n' {
			p.endLine()
		}
	}
	return len(text), nil
}

func (p *printer) endLine() {
	line := strings.TrimRight(string(p.line), " \r\n")
	p.line = p.line[:0]
	if line == "" {
		return
	}
	p.last = append(p.last[max(0, len(p.last)-lastLines):], line)
	if p.log.prints.Allow() {
		p.log.log.Info("the model prints", "text", line)
		return
	}
	p.log.warnOfFlood.Do(func() { p.log.log.Warn("the model prints so much that some lines are left out") })
}

// reportEnd is for after the last Write.
func (p *printer) reportEnd(status string) {
	p.endLine()
	if p.log.isNews(status) {
		p.log.log.Warn("a Python process has ended", "status", status, "last_lines", strings.Join(p.last, "\n"))
	}
}
