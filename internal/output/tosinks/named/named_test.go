package named

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestAWrongSinkIsRefusedWithoutItsPassword(t *testing.T) {
	for text, want := range map[string]string{
		"postgress://me:hunter2@host/db?table=t&key=id": "postgres",
		"kv:scores?key=id&colour=red":                   "colour",
		"parquet:out?roll_age=soon":                     "roll_age",
	} {
		_, err := Parse([]string{text}, Options{Log: slog.New(slog.DiscardHandler)})
		testkit.WantError(t, err, want)
		testkit.Equal(t, "the password shows", strings.Contains(err.Error(), "hunter2"), false)
	}
}
