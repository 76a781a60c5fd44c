package address

import (
	"strings"
	"testing"
	"time"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestOptionsAreTakenOneByOne(t *testing.T) {
	a, err := Parse("postgres://me@host/db?table=risk.scores&key=a,b&cache=30s&sslmode=disable")
	testkit.Must(t, err)
	schema, table := a.TakeTable()
	var cache time.Duration
	testkit.Must(t, TakeParsed(a, "cache", ParseDuration, &cache))
	testkit.Equal(t, "options", []any{a.Kind, schema, table, a.TakeKey(), cache},
		[]any{"postgres", "risk", "scores", []string{"a", "b"}, 30 * time.Second})
	testkit.WantError(t, a.CheckAllTaken(), "sslmode")
	testkit.Equal(t, "the rest", a.TakeRest(), "postgres://me@host/db?sslmode=disable")
}

func TestAnErrorHasNoPassword(t *testing.T) {
	_, err := Parse("postgres://me:hunter2@host/db?key=%zz")
	testkit.Equal(t, "it is refused with no password", err != nil && !strings.Contains(err.Error(), "hunter2"), true)
}
