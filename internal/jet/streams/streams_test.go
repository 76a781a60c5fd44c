package streams_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestOverlappingSubjects(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a.b", "a.b"}: true, {"a.*", "*.b"}: true, {"a.>", "a.b.c"}: true,
		{"a.>", "a"}: false, {"a.*", "a.b.c"}: false, {"a.b", "a.c"}: false,
	} {
		testkit.Equal(t, fmt.Sprint(pair), []bool{streams.Overlap(pair[0], pair[1]), streams.Overlap(pair[1], pair[0])}, []bool{want, want})
	}
}

func TestAUsersTextNeverBecomesProtocol(t *testing.T) {
	for _, subject := range []string{"a b", "a\r\nPUB x 0", "a..b", "a.*", ""} {
		testkit.WantError(t, streams.CheckSubject("the output", subject, false), "the output")
	}
	testkit.Property(t, func(t *rapid.T) {
		testkit.Must(t, streams.CheckSubject("it", "volley."+streams.Name(rapid.StringN(1, 30, -1).Draw(t, "name"))+".in", false))
	})
}

func TestAStreamIsCreatedOnceAndThenFound(t *testing.T) {
	js := natstest.Start(t)
	created, err := streams.Ensure(t.Context(), js, "volley.m.in", 0)
	testkit.Must(t, err)
	found, err := streams.Find(t.Context(), js, "volley.m.in")
	testkit.Must(t, err)
	testkit.Equal(t, "stream", found.CachedInfo().Config.Name, created.CachedInfo().Config.Name)
}
