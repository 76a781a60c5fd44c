package database

import (
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestANameStaysAName(t *testing.T) {
	testkit.Equal(t, "column", Quote(`a"; DROP TABLE x; --`), `"a""; DROP TABLE x; --"`)
	testkit.Equal(t, "table", Name("", "a.b").Sanitize(), `"a.b"`)
}

func TestAServerThatDoesNotListenIsAwayAndAFailedQueryIsNot(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	testkit.Must(t, listener.Close())
	config, err := Parse("postgres://me@" + listener.Addr().String() + "/db")
	testkit.Must(t, err)
	_, err = pgconn.ConnectConfig(t.Context(), &config.Config)
	testkit.Equal(t, "away", []bool{IsAway(err), IsAway(&pgconn.PgError{Code: "42P01"})}, []bool{true, false})
}
