package kv

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/stage/lookup"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func TestEachKeyGetsItsOwnValueOrNone(t *testing.T) {
	js := natstest.Start(t)
	bucket, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "birds"})
	testkit.Must(t, err)
	for key, value := range map[string]string{"a": `{"x":1}`, "b": `{"x":2}`, "gone": `{"x":3}`} {
		_, err = bucket.PutString(t.Context(), key, value)
		testkit.Must(t, err)
	}
	testkit.Must(t, bucket.Delete(t.Context(), "gone"))

	store := New(js, "birds")
	defer store.Close()
	_, err = store.Check(t.Context())
	testkit.Must(t, err)
	entries := make([]lookup.Entry, 4)
	testkit.Must(t, store.Fetch(t.Context(), []string{"b", "never", "gone", "a"}, entries))
	for i, want := range []string{`{"x":2}`, "", "", `{"x":1}`} {
		testkit.Equal(t, "value", string(entries[i].Value), want)
	}
}

func TestAMissingBucketIsNoOutage(t *testing.T) {
	_, err := New(natstest.Start(t), "birds").Check(t.Context())
	testkit.Equal(t, "it is a plain error", err != nil && !errors.Is(err, lookup.ErrAway), true)
}
