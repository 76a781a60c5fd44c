package service

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config"
	"github.com/volley-inference/volley/internal/stage/trial"
	"github.com/volley-inference/volley/model"
)

// askFor bounds the wait for the server of a shadow or canary, which must not hold up the start.
const askFor = 2 * time.Second

// second is a shadow or canary that is opened when it is first needed.
type second struct {
	ref     string
	options backend.Options
	log     *slog.Logger

	mu     sync.Mutex
	opened backend.Model
	// askedAt and away spare the start a second wait.
	askedAt time.Time
	away    error
}

func (s *second) Open(ctx context.Context) (model.Model, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened != nil {
		return s.opened, nil
	}
	if time.Since(s.askedAt) < time.Second/2 {
		return nil, s.away
	}
	if strings.Contains(s.ref, "://") {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, askFor)
		defer cancel()
	}
	opened, err := backend.Open(ctx, s.ref, s.options, s.log)
	if err != nil && ctx.Err() != nil {
		err = errors.Join(err, model.ErrUnavailable)
	}
	if err != nil {
		s.askedAt = time.Now()
		s.away = err
		return nil, err
	}
	s.opened = opened
	return opened, nil
}

// OpenShadowAndCanary lets the pipeline open them, and the caller close them. It comes after OpenModel.
func (s *Setup) OpenShadowAndCanary() (closeAll func(), err error) {
	if (s.Canary == "") != (s.Pipeline.CanaryShare == 0) {
		return nil, config.Usage("--canary and --canary-share go together, as in --canary new.json --canary-share 5%%")
	}
	var all []*second
	opener := func(ref string) trial.Open {
		if ref == "" {
			return nil
		}
		all = append(all, &second{ref: ref, options: s.optionsFor(ref), log: s.Log})
		return all[len(all)-1].Open
	}
	s.Pipeline.OpenShadow = opener(s.Shadow)
	s.Pipeline.OpenCanary = opener(s.Canary)
	closeAll = func() {
		for _, one := range all {
			if one.opened != nil {
				_ = one.opened.Close()
			}
		}
	}
	return closeAll, nil
}

// optionsFor keeps the main server's headers, which may hold its key, from any other.
func (s Setup) optionsFor(ref string) backend.Options {
	options := s.Backend
	options.ConfigFile = ""
	main, _ := remote.ParseAddress(s.Model)
	own, _ := remote.ParseAddress(ref)
	isSameServer := main.Scheme == own.Scheme && strings.Join(main.Hosts, ",") == strings.Join(own.Hosts, ",")
	if s.SecondHeaders != nil || !isSameServer {
		options.Headers = s.SecondHeaders
		options.OpenAI.APIKey = ""
	}
	return options
}
