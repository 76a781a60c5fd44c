// Package database is what the PostgreSQL sink and lookup share.
package database

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const connectTimeout = 10 * time.Second

// Parse gives settings that also work through PgBouncer.
func Parse(url string) (*pgx.ConnConfig, error) {
	connection, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New(
			"it is not an address like postgres://USER@HOST/DATABASE?table=NAME, or a file that it names is missing")
	}
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, connectTimeout)
	connection.DefaultQueryExecMode = pgx.QueryExecModeExec
	connection.RuntimeParams["timezone"] = "UTC"
	connection.RuntimeParams["client_encoding"] = "UTF8"
	return connection, nil
}

// Name takes an empty schema for the search path.
func Name(schema, table string) pgx.Identifier {
	if schema == "" {
		return pgx.Identifier{table}
	}
	return pgx.Identifier{schema, table}
}

// Quote keeps a column's name from being read as SQL.
func Quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// Close takes nil too, and does not wait long for a server that is silent.
func Close(conn *pgx.Conn) {
	if conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = conn.Close(ctx)
	}
}

// Code is empty unless the server has answered.
func Code(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// HasCode reports whether the server has answered with one of these codes or classes.
func HasCode(err error, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(Code(err), prefix) })
}

// refusedLogin is PgBouncer's, which gives every error the code of a broken connection.
var refusedLogin = regexp.MustCompile(
	`authentication failed|no such (user|database)|not allowed|login rejected|SSL required`)

// IsAway tells, of a failure to connect, a server that is away from settings that are wrong.
func IsAway(err error) bool {
	if _, isConnecting := errors.AsType[*pgconn.ConnectError](err); !isConnecting {
		return false
	}
	if HasCode(err, "08") {
		return !refusedLogin.MatchString(err.Error())
	}
	return Code(err) == "" || HasCode(err, "53", "57")
}
