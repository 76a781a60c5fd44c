package outage

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnOutageIsAFewLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		l := New(slog.New(slog.NewTextHandler(&out, nil)), "away", "back")
		for range 9000 {
			l.Fail(errors.New("refused"))
			time.Sleep(10 * time.Millisecond)
		}
		if lasted, err := l.Current(); lasted != 90*time.Second || err == nil {
			t.Fatalf("lasted %v with %v", lasted, err)
		}
		for range 100 {
			l.Succeed()
			l.Fail(errors.New("flapping"))
		}
		l.Succeed()
		if _, err := l.Current(); err != nil || strings.Count(out.String(), "away") != 2 || strings.Count(out.String(), "back") != 1 {
			t.Fatalf("error %v after:\n%s", err, &out)
		}
	})
}
