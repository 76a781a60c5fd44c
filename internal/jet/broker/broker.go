// Package broker connects to a NATS server, or runs one in process.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/report/outage"
)

const connectTimeout = 10 * time.Second

// Remote says how to reach a server. All but URL and Domain are paths of files.
type Remote struct {
	// URL may list several servers, with commas between them.
	URL           string
	Creds, NKey   string
	CA, Cert, Key string
	Domain        string
}

// Broker is a connection to JetStream.
type Broker struct {
	jetstream.JetStream
	// URL is where clients reach the server, without secrets.
	URL string

	embedded *embeddedServer
}

// Start runs a server in process, and connects to it.
func Start(config Embedded, log *slog.Logger) (*Broker, error) {
	embedded, err := startEmbedded(config, log)
	if err != nil {
		return nil, err
	}
	b, err := connect(Remote{}, log, nats.InProcessServer(embedded), config.login())
	if err != nil {
		embedded.stop()
		return nil, err
	}
	b.embedded = embedded
	if config.Listen != "" {
		b.URL = embedded.ClientURL()
	}
	return b, nil
}

// Join reaches the server that another process has started with these settings.
func Join(config Embedded, remote Remote, log *slog.Logger) (*Broker, error) {
	remote.URL = config.Listen
	return Connect(remote, log, config.login())
}

func (e Embedded) login() nats.Option {
	user, password, _ := strings.Cut(e.Auth, ":")
	return nats.UserInfo(user, password)
}

// Connect reaches a server, and reconnects without limit from then on.
func Connect(remote Remote, log *slog.Logger, more ...nats.Option) (*Broker, error) {
	options, err := remote.security()
	if err != nil {
		return nil, err
	}
	b, err := connect(remote, log, append(options, more...)...)
	var badURL *url.Error
	switch {
	case errors.As(err, &badURL):
		// The parser's own message would quote the password.
		return nil, errors.New(
			"--nats is not a URL like nats://HOST:4222; percent-encode special characters in a password")
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("NATS at %s: %w; check --nats-creds, --nats-nkey, --broker-auth or the user in --nats",
			redact(remote.URL), err)
	case err != nil:
		return nil, fmt.Errorf("NATS at %s: %w; check that the server is running, and --nats and its TLS flags",
			redact(remote.URL), err)
	}
	return b, nil
}

func (r Remote) security() ([]nats.Option, error) {
	var options []nats.Option
	if r.Creds != "" {
		options = append(options, nats.UserCredentials(r.Creds))
	}
	if r.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(r.NKey)
		if err != nil {
			return nil, fmt.Errorf("--nats-nkey must name a file that holds a user's seed: %w", err)
		}
		options = append(options, option)
	}
	if r.CA != "" {
		options = append(options, nats.RootCAs(r.CA))
	}
	if (r.Cert == "") != (r.Key == "") {
		return nil, errors.New("--nats-cert and --nats-key go together; give both")
	}
	if r.Cert != "" {
		options = append(options, nats.ClientCert(r.Cert, r.Key))
	}
	return options, nil
}

func connect(remote Remote, log *slog.Logger, options ...nats.Option) (*Broker, error) {
	link := outage.New(log, "lost the broker; reconnecting", "the broker is back")
	refusals := outage.New(log, "the broker reports an error", "")
	conn, err := nats.Connect(remote.URL, append(options,
		nats.Name("volley"), nats.CustomInboxPrefix("_INBOX.volley"), nats.Timeout(connectTimeout),
		nats.PingInterval(5*time.Second), nats.MaxPingsOutstanding(3),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { link.Fail(errors.Join(nats.ErrDisconnected, err)) }),
		nats.ReconnectHandler(func(*nats.Conn) { link.Succeed() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals.Fail(err) }),
	)...)
	if err != nil {
		return nil, err
	}
	b := &Broker{URL: redact(remote.URL)}
	if remote.Domain == "" {
		b.JetStream, err = jetstream.New(conn)
	} else {
		b.JetStream, err = jetstream.NewWithDomain(conn, remote.Domain)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

// Close sends what is buffered, and stops the server if it is ours.
func (b *Broker) Close() {
	if b.Conn().IsConnected() {
		_ = b.Conn().FlushTimeout(2 * time.Second)
	}
	b.Conn().Close()
	if b.embedded != nil {
		b.embedded.stop()
	}
}

// redact drops users too, as a lone one is a token.
func redact(urls string) string {
	var hosts []string
	for one := range strings.SplitSeq(urls, ",") {
		if _, rest, ok := strings.Cut(one, "://"); ok {
			one = rest
		}
		hosts = append(hosts, strings.TrimSpace(one[strings.LastIndex(one, "@")+1:]))
	}
	return strings.Join(hosts, ",")
}
