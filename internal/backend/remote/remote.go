// Package remote holds what the backends of all model servers share.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"golang.org/x/net/http/httpguts"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// Options say how to reach a server.
type Options struct {
	// Headers are "Name: value". They are secrets, and so no part of a job's identity.
	Headers []string `json:"-"`
	// CA, Cert and Key are paths of PEM files.
	CA, Cert, Key string `json:"-"`
	// MaxReplyBytes is 64 MiB if zero.
	MaxReplyBytes int `json:"-"`
	// Params are KEY=VALUE, and go into each request.
	Params []string `json:",omitempty"`
}

// ReplyLimit is the most bytes that a reply may have.
func (o Options) ReplyLimit() int { return cmp.Or(o.MaxReplyBytes, 64<<20) }

// Header parses the headers. Its error quotes none of them.
func (o Options) Header() (http.Header, error) {
	header := http.Header{}
	for i, line := range o.Headers {
		name, value, ok := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf(`%s number %d is not "Name: value"`, setting.Header, i+1)
		}
		header.Add(name, value)
	}
	return header, nil
}

// TLS is nil for an address that is not secure, which then takes no certificates.
func (o Options) TLS(secure bool) (*tls.Config, error) {
	if !secure {
		if o.CA != "" || o.Cert != "" || o.Key != "" {
			return nil, fmt.Errorf("%s, %s and %s need an address with TLS: grpcs:// or https://",
				setting.ModelCA, setting.ModelCert, setting.ModelKey)
		}
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if o.CA != "" {
		authority, err := os.ReadFile(o.CA)
		config.RootCAs = x509.NewCertPool()
		if err != nil || !config.RootCAs.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("%s: %w", setting.ModelCA,
				cmp.Or(err, errors.New("the file holds no PEM certificate")))
		}
	}
	if o.Cert != "" || o.Key != "" {
		pair, err := tls.LoadX509KeyPair(o.Cert, o.Key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", setting.ModelCert, setting.ModelKey, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Address is a model on a server.
type Address struct {
	Scheme string
	// Hosts are HOST:PORT. Path starts with a slash.
	Hosts []string
	Path  string
	// HadSlash says that the Path was written with one at its end.
	HadSlash bool
	// Query is what follows the ? of an OpenAI-compatible address.
	Query string
}

// ParseAddress reads SCHEME://HOST:PORT[,HOST:PORT...]/PATH. Its error quotes none of it.
func ParseAddress(ref string) (a Address, err error) {
	var query string
	if strings.HasPrefix(strings.ToLower(ref), "openai+") {
		ref, query, _ = strings.Cut(ref, "?")
	}
	if strings.ContainsAny(ref, "@?#") {
		return a, fmt.Errorf(`%s takes no user, password or query; send them with %s "Name: value"`,
			setting.Model, setting.Header)
	}
	scheme, rest, _ := strings.Cut(ref, "://")
	hosts, path, _ := strings.Cut(rest, "/")
	a = Address{
		Scheme:   strings.ToLower(scheme),
		Hosts:    strings.Split(hosts, ","),
		Path:     strings.TrimSuffix("/"+path, "/"),
		HadSlash: strings.HasSuffix(path, "/"),
		Query:    query,
	}
	for _, host := range a.Hosts {
		if host == "" || !httpguts.ValidHostHeader(host) {
			return a, fmt.Errorf("%s needs HOST:PORT after its scheme, or several with commas between them",
				setting.Model)
		}
	}
	return a, checkQuery(query)
}

// checkQuery keeps a key out of an address, which is logged.
func checkQuery(query string) error {
	values, err := url.ParseQuery(query)
	values.Del("model")
	values.Del("api-version")
	if err != nil || len(values) > 0 {
		return fmt.Errorf("%s takes only model= and api-version= after its ?; give a key with %s, and the rest with %s",
			setting.Model, setting.APIKey, setting.Params)
	}
	return nil
}

// MaxConnectionAge lets servers that have joined a balancer get their share of the calls.
const MaxConnectionAge = time.Minute

// Client calls one server over HTTP.
type Client struct {
	client       *http.Client
	header       http.Header
	limit        int
	neverRepeats bool
	// renewed is when the connections were last closed for their age, in Unix seconds.
	renewed atomic.Int64
}

// NewClient follows no redirect, which would take the headers elsewhere.
func NewClient(options Options, secure bool) (*Client, error) {
	header, err := options.Header()
	if err != nil {
		return nil, err
	}
	config, err := options.TLS(secure)
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 1024,
		// MLServer closes an idle connection after five seconds.
		IdleConnTimeout: 4 * time.Second,
	}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &Client{
		client: &http.Client{Transport: transport, CheckRedirect: noRedirect},
		header: header,
		limit:  options.ReplyLimit(),
	}
	c.renewed.Store(time.Now().Unix())
	return c, err
}

// ThatNeverRepeats is a client with connections of its own, for requests that change the server's state.
func (c *Client) ThatNeverRepeats() *Client {
	own := *c.client
	own.Transport = c.client.Transport.(*http.Transport).Clone()
	return &Client{client: &own, header: c.header, limit: c.limit, neverRepeats: true}
}

// Response is a reply of any status.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do makes a GET, or a POST if there is a body. A server that cannot be reached
// is unavailable; one that drops a request may have died of its rows.
func (c *Client) Do(ctx context.Context, url string, header http.Header, body []byte) (Response, error) {
	var sent atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(traced, method, url, bytes.NewReader(body))
	if err != nil {
		return Response{}, fmt.Errorf("%w: %w", model.ErrMisconfigured, err)
	}
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, c.header)
	request.Host = cmp.Or(c.header.Get("Host"), request.Host)
	if !c.neverRepeats {
		// This lets the client try again when a kept connection turns out to be closed.
		request.Header["Idempotency-Key"] = nil
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))

	defer c.renewConnections(ctx)
	reply, err := c.client.Do(request)
	if err != nil {
		return Response{}, classifyFailure(err, sent.Load() && body != nil)
	}
	defer func() { _ = reply.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(reply.Body, int64(c.limit)+1))
	if err != nil {
		return Response{}, classifyFailure(err, body != nil)
	}
	if len(data) > c.limit {
		return Response{}, fmt.Errorf("%w: the reply is larger than %d MiB, %s",
			model.ErrTooLarge, c.limit>>20, setting.MaxReplyBytes)
	}
	if reply.StatusCode == http.StatusInternalServerError {
		// MLServer closes the connection after such a reply, and does not say so.
		c.client.CloseIdleConnections()
	}
	return Response{reply.StatusCode, reply.Header, data}, nil
}

// renewConnections follows a call. If that has timed out, the idle connections may be
// as silent as its own.
func (c *Client) renewConnections(ctx context.Context) {
	now := time.Now()
	// Another connection may lead to a server that lacks the state.
	isOld := !c.neverRepeats && now.Sub(time.Unix(c.renewed.Load(), 0)) > MaxConnectionAge
	if ctx.Err() != nil || isOld {
		c.renewed.Store(now.Unix())
		c.client.CloseIdleConnections()
	}
}

func classifyFailure(err error, rowsWereSent bool) error {
	switch {
	case IsTLSFault(err.Error()):
		return fmt.Errorf("%w: %w; check the scheme, %s and %s",
			model.ErrMisconfigured, err, setting.ModelCA, setting.ModelCert)
	case rowsWereSent:
		return fmt.Errorf("the connection broke during the call: %w", err)
	}
	return fmt.Errorf("%w: %w", model.ErrUnavailable, err)
}

var tlsFault = regexp.MustCompile(
	`x509: |remote error: tls: |does not look like a TLS handshake|HTTP response to HTTPS client`)

// IsTLSFault goes by the text, as gRPC passes on nothing else.
func IsTLSFault(text string) bool { return tlsFault.MatchString(text) }

// Close frees the connections.
func (c *Client) Close() { c.client.CloseIdleConnections() }

// Scrub takes the secrets out of what a server said, in case it echoes them.
func Scrub(text string, header http.Header) string {
	for _, values := range header {
		for _, value := range values {
			for word := range strings.FieldsSeq(value) {
				if len(word) > len("Bearer") {
					text = strings.ReplaceAll(text, word, "[secret]")
				}
			}
		}
	}
	return text
}

// CompareVersions orders numbers as numbers.
func CompareVersions(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }
