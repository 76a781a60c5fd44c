package keyvalue

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/internal/sinktest"
)

func open(t *testing.T, js natstest.Client, key string) sinks.Sink {
	sink, err := Open(t.Context(), Config{JetStream: js, Bucket: "scores", Key: []string{key}})
	testkit.Must(t, err)
	t.Cleanup(sink.Close)
	return sink
}

// scores has the stored score of each key.
func scores(t *testing.T, js natstest.Client) map[string]float64 {
	bucket, err := js.KeyValue(t.Context(), "scores")
	testkit.Must(t, err)
	keys, err := bucket.Keys(t.Context())
	testkit.Must(t, err)
	all := map[string]float64{}
	for _, key := range keys {
		entry, err := bucket.Get(t.Context(), key)
		testkit.Must(t, err)
		all[key] = gjson.GetBytes(entry.Value(), "score").Float()
	}
	return all
}

func TestTheNewestRowWinsAndAFailedOneLeavesTheScore(t *testing.T) {
	js := natstest.Start(t)
	sink := open(t, js, "id")
	for _, result := range []sinks.Result{
		sinktest.Result(t, 2, `["a","a","b"]`, "[1,2,3]", "[null,null,null]"),
		sinktest.Result(t, 1, `["a","c"]`, "[4,5]", "[null,null]"),
		sinktest.Result(t, 3, `["b","c"]`, "[null,6]", `["bad",null]`),
	} {
		testkit.Must(t, <-sinktest.Write(sink, result))
	}
	testkit.Equal(t, "scores", scores(t, js), map[string]float64{"a": 2, "b": 3, "c": 6})
}

func TestWorkersThatRaceLeaveTheNewestRow(t *testing.T) {
	js := natstest.Start(t)
	workers := []sinks.Sink{open(t, js, "id"), open(t, js, "id"), open(t, js, "id")}
	var answers []<-chan error
	for i, sequence := range testkit.Random().Perm(300) {
		result := sinktest.Result(t, sequence, `["a"]`, fmt.Sprintf("[%d]", sequence), "[null]")
		answers = append(answers, sinktest.Write(workers[i%3], result))
	}
	for _, answer := range answers {
		testkit.Must(t, <-answer)
	}
	testkit.Equal(t, "scores", scores(t, js), map[string]float64{"a": 299})
}

func TestAnyTextIsAKeyOfItsOwn(t *testing.T) {
	js := natstest.Start(t)
	result := sinktest.Result(t, 1, `["a.b","a=2Eb","> *","","é"]`, "[1,2,3,4,5]", "[null,null,null,null,null]")
	testkit.Must(t, <-sinktest.Write(open(t, js, "id"), result))
	testkit.Equal(t, "scores", scores(t, js),
		map[string]float64{"a=2Eb": 1, "a=3D2Eb": 2, "=3E=20=2A": 3, "=": 4, "=C3=A9": 5})
}

func TestARowWithoutAUsableKeyIsRefusedAlone(t *testing.T) {
	js := natstest.Start(t)
	result := sinktest.Result(t, 1, `[null,"a","`+strings.Repeat("x", 1025)+`"]`, "[1,2,3]", "[null,null,null]")
	refused, _ := errors.AsType[sinks.Refused](<-sinktest.Write(open(t, js, "id"), result))
	testkit.Equal(t, "refused", refused, sinks.Refused{
		{Row: 0, Reason: `column "id" is null, and is the sink's key`},
		{Row: 2, Reason: "its key has 1025 bytes, and the limit is 1024"},
	})
	testkit.Equal(t, "scores", scores(t, js), map[string]float64{"a": 2})
	testkit.WantError(t, <-sinktest.Write(open(t, js, "user"), result), `no column "user"`, "Config.Keep")
}
