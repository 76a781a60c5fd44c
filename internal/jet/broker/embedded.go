package broker

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const embeddedMaxPayload = 8 << 20

// Embedded says how the built-in server runs.
type Embedded struct {
	// Listen is HOST:PORT. Empty opens no port.
	Listen string
	// Store is the folder of the streams. Empty is a temporary one.
	Store string
	// Auth is USER:PASSWORD, or empty for none.
	Auth string
	// SyncEvery is how often the streams are synced to disk. Zero is before each message is confirmed.
	SyncEvery time.Duration
}

type embeddedServer struct {
	*server.Server
	release func()
}

func startEmbedded(config Embedded, log *slog.Logger) (*embeddedServer, error) {
	options := &server.Options{
		JetStream:    true,
		NoSigs:       true,
		DontListen:   config.Listen == "",
		MaxPayload:   embeddedMaxPayload,
		SyncAlways:   config.SyncEvery == 0,
		SyncInterval: config.SyncEvery,
	}
	options.Username, options.Password, _ = strings.Cut(config.Auth, ":")
	if config.Auth != "" && (options.Username == "" || options.Password == "") {
		return nil, errors.New("write --broker-auth as USER:PASSWORD")
	}
	if config.Listen != "" {
		host, port, err := net.SplitHostPort(config.Listen)
		if err == nil {
			options.Port, err = strconv.Atoi(port)
		}
		if err != nil {
			return nil, fmt.Errorf("--broker-listen %q is not HOST:PORT", config.Listen)
		}
		options.Host = cmp.Or(host, "127.0.0.1")
		options.Port = cmp.Or(options.Port, server.RANDOM_PORT)
		if config.Auth == "" && options.Host != "localhost" && !net.ParseIP(options.Host).IsLoopback() {
			return nil, errors.New(
				"--broker-listen is beyond loopback, where anyone could read and delete the streams; " +
					"set VOLLEY_BROKER_AUTH=USER:PASSWORD, for the worker and its clients")
		}
	}
	store, release, err := claimStore(config.Store)
	if err != nil {
		return nil, err
	}
	options.StoreDir = store
	inner, err := server.NewServer(options)
	if err != nil {
		release()
		return nil, fmt.Errorf("embedded broker: %w", err)
	}
	s := &embeddedServer{inner, release}
	logger := &serverLog{log: log}
	s.SetLogger(logger, false, false)
	s.Start()
	if fatal := logger.fatal.Load(); fatal != nil {
		s.stop()
		return nil, fmt.Errorf("embedded broker: %s; "+
			"to use a server that is already running give --nats, "+
			"or else choose another --broker-listen or --broker-store", *fatal)
	}
	if !s.ReadyForConnections(connectTimeout) {
		s.stop()
		return nil, errors.New("the embedded broker did not start in time")
	}
	return s, nil
}

// claimStore keeps a second server from opening, and so damaging, a store.
func claimStore(store string) (dir string, release func(), err error) {
	if store == "" {
		dir, err = os.MkdirTemp("", "volley-broker-")
		return dir, func() { _ = os.RemoveAll(dir) }, err
	}
	if err := os.MkdirAll(store, 0o750); err != nil {
		return "", nil, fmt.Errorf("--broker-store: %w", err)
	}
	lock := flock.New(filepath.Join(store, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return "", nil, fmt.Errorf("--broker-store: %w", err)
	case !locked:
		return "", nil, fmt.Errorf(
			"another worker runs a broker in %q; join it with --nats, or choose another --broker-store", store)
	}
	return store, func() { _ = lock.Close() }, nil
}

func (s *embeddedServer) stop() {
	s.Shutdown()
	s.WaitForShutdown()
	s.release()
}

// serverLog keeps the server's fatal error, which it reports in no other way.
type serverLog struct {
	log   *slog.Logger
	fatal atomic.Pointer[string]
}

func (l *serverLog) Fatalf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.fatal.CompareAndSwap(nil, &text)
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.log.Error("embedded broker: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Warnf(format string, args ...any) {
	l.log.Warn("embedded broker: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}
