package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/format/laxjson"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/report/outage"
	"github.com/volley-inference/volley/model"
)

// askFor bounds the question whether a server is there.
const askFor = 10 * time.Second

// Endpoint is one URL that takes JSON, and answers in it.
type Endpoint struct {
	client            *Client
	host, origin, url string
	takesAPIKey       bool
	// hasAnswered says that the address is right.
	hasAnswered atomic.Bool
}

var jsonHeader = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}

// Post returns the reply. Its error is marked as package model asks.
func (e *Endpoint) Post(ctx context.Context, body []byte) (gjson.Result, error) {
	response, err := e.client.Do(ctx, e.url, jsonHeader, body)
	if err != nil {
		return gjson.Result{}, fmt.Errorf("%s: %w", e.host, err)
	}
	if response.Status/100 != 2 {
		return gjson.Result{}, fmt.Errorf("%s: %w", e.host, e.Refusal(response))
	}
	e.hasAnswered.Store(true)
	reply, isJSON := laxjson.Parse(response.Body)
	if !isJSON {
		return reply, Mismatch("the reply of %s is not JSON: %s", e.host, e.Quote(string(response.Body)))
	}
	return reply, nil
}

// HasAnswered reports whether any call has succeeded.
func (e *Endpoint) HasAnswered() bool { return e.hasAnswered.Load() }

// Quote makes what the server has said fit for a message.
func (e *Endpoint) Quote(text string) string { return errtext.Quote(Scrub(text, e.client.header)) }

// Mismatch is the error for a reply that does not fit its call.
func Mismatch(format string, args ...any) error {
	return outage.Mismatch{Err: fmt.Errorf(format, args...)}
}

// get takes any answer but that of a server, or its proxy, that is away. It costs nothing.
func (e *Endpoint) get(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askFor)
	defer cancel()
	response, err := e.client.Do(ctx, url, nil, nil)
	if err == nil && isAway(response.Status) {
		err = e.Refusal(response)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.host, err)
	}
	return response.Body, nil
}

// Caller makes one call of a model to an endpoint.
type Caller func(context.Context, *Endpoint, []model.Tensor) (model.Reply, error)

// Endpoints is a model at one or more of them.
type Endpoints struct {
	spec model.Spec
	call Caller
	all  []*Endpoint
}

// OpenEndpoints takes an address whose scheme ends in +http or +https. The model is
// unavailable if none of its hosts answers.
func OpenEndpoints(ctx context.Context, a Address, options Options, spec model.Spec, call Caller) (*Endpoints, error) {
	protocol, scheme, _ := strings.Cut(a.Scheme, "+")
	path := a.Path
	if a.HadSlash {
		path += "/"
	}
	if a.Query != "" {
		path += "?" + a.Query
	}
	m := &Endpoints{spec: spec, call: call}
	for _, host := range a.Hosts {
		client, err := NewClient(options, scheme == "https")
		if err != nil {
			return nil, err
		}
		e := &Endpoint{client: client, host: host, origin: scheme + "://" + host, takesAPIKey: protocol == "openai"}
		e.url = e.origin + path
		m.all = append(m.all, e)
	}
	if err := m.Ready(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Spec implements model.Model.
func (m *Endpoints) Spec() model.Spec { return m.spec }

// Describe is for people.
func (m *Endpoints) Describe() string {
	return "Its server answers. Only a call can show that the path, the key and the settings are right.\n"
}

// Infer implements model.Model with the first host.
func (m *Endpoints) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	return m.call(ctx, m.all[0], inputs)
}

// Replicas implements model.Replicated.
func (m *Endpoints) Replicas() (replicas []model.Model) {
	for _, e := range m.all {
		replicas = append(replicas, &Endpoints{spec: m.spec, call: m.call, all: []*Endpoint{e}})
	}
	return replicas
}

// Ready is nil if any host answers.
func (m *Endpoints) Ready(ctx context.Context) (err error) {
	for _, e := range m.all {
		if _, err = e.get(ctx, e.url); err == nil {
			break
		}
	}
	return err
}

// Get gives the reply of the first host that is there to a question at another path, whatever its status.
func (m *Endpoints) Get(ctx context.Context, path string) (body []byte, err error) {
	for _, e := range m.all {
		if body, err = e.get(ctx, e.origin+path); err == nil {
			break
		}
	}
	return body, err
}

// Close frees the connections.
func (m *Endpoints) Close() error {
	for _, e := range m.all {
		e.client.Close()
	}
	return nil
}
