package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
)

// These are ways in which hosted models are known to answer.

func TestAFailureInsideAGoodStatusIsAnOutage(t *testing.T) {
	t.Parallel()
	broken := []string{
		`{"choices":[{"message":{"content":"ha"},"finish_reason":"error","error":{"code":502,"message":"gone"}}]}`,
		`{"choices":[{"message":{"content":"ha"},"finish_reason":"insufficient_system_resource"}]}`,
		`{"choices":[{"message":{"content":"ha"},"finish_reason":"abort"}]}`,
		`{"error":{"message":"gone"}}`,
	}
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, _ gjson.Result, before int) {
		if before%5 == 2 && before/5 < len(broken) {
			_, _ = io.WriteString(w, broken[before/5])
			return
		}
		say(w, "whole")
	})
	printed := rig.Succeed(t, "score", numberedTexts(t, 30), "--model", e.chat(), "--prompt", "{review}")
	testkit.Equal(t, "answers", strings.Count(printed, ",whole,stop,"), 30)
}

func TestOnlyTheAnswerIsKeptOfAModelThatReasons(t *testing.T) {
	t.Parallel()
	cases := []struct{ content, finish, want string }{
		{`[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]},{"type":"text","text":"a"},{"type":"text","text":"b"}]`, "stop", "ab"},
		{`"<think>\nHm\n</think>\n\nyes"`, "stop", "yes"},
		{`"Hm\n</think>\n\nyes"`, "stop", "yes"},
		{`"Write </think> there"`, "stop", "Write </think> there"},
		{`"cut of"`, "length", "cut of"},
		{`"<think>\nHm, so"`, "length", ""},
		{`""`, "length", ""},
		{`null`, "length", ""},
	}
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, _ int) {
		id, _ := strconv.Atoi(promptIn(body))
		_, _ = fmt.Fprintf(w, `{"choices":[{"message":{"content":%s},"finish_reason":%q}]}`, cases[id].content, cases[id].finish)
	})
	rows := readCSV(t, rig.Run(t, rig.Worker("score", numberedTexts(t, len(cases)), "--model", e.chat(), "--prompt", "{id}")).Want(t, 3).Stdout)
	for i, c := range cases {
		testkit.Equal(t, c.content, rows[i+1][1], c.want)
		testkit.Equal(t, c.content+" fails", strings.Contains(rows[i+1][3], "max_tokens"), c.want == "")
	}
}

// embedLengths leaves out an index of 0.
func embedLengths(w http.ResponseWriter, body gjson.Result) {
	type item struct {
		Index     int   `json:"index,omitempty"`
		Embedding []int `json:"embedding"`
	}
	var items []item
	for i, text := range slices.Backward(body.Get("input").Array()) {
		items = append(items, item{i, []int{len(text.Str), 1}})
	}
	_ = json.NewEncoder(w).Encode(map[string][]item{"data": items})
}

func TestAServedEmbeddingIsOfThePrompt(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, _ int) { embedLengths(w, body) })
	input := testkit.WriteFile(t, "in.csv", "title,body\n007,{title}\nb,c\n")
	printed := rig.Succeed(t, "score", input, "--model", e.embeddings(), "--prompt", "passage: {title} {body}")
	testkit.Equal(t, "the texts", e.requests()[0].Get("input").Raw, `["passage: 007 {title}","passage: b c"]`)
	testkit.Equal(t, "the result", printed, "embedding,_error\n\"[20.0,1.0]\",\n\"[12.0,1.0]\",\n")
}

func TestAThrottleIsWaitedOutAndABatchAboveTheQuotaStaysSmaller(t *testing.T) {
	t.Parallel()
	var refused atomic.Int64
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, before int) {
		switch {
		case before == 0:
			http.Error(w, `{"error":{"message":"Allocated quota exceeded","code":"insufficient_quota"}}`, http.StatusTooManyRequests)
		case body.Get("input.#").Int() > 20:
			refused.Add(1)
			w.Header().Set("Retry-After-Ms", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			embedLengths(w, body)
		}
	})
	rig.Run(t, rig.Worker("score", numberedTexts(t, 640), "--model", e.embeddings(), "--concurrency", "1")).Want(t, 0, "640 scored")
	if refused.Load() > 20 {
		t.Errorf("%d calls were refused", refused.Load())
	}
}

func TestEachJSONServerGetsBytesAndNullsInItsOwnWay(t *testing.T) {
	t.Parallel()
	input := testkit.WriteFile(t, "in.arrows", string(testkit.Stream(t,
		testkit.Col("x", arrow.PrimitiveTypes.Float64, `[null, "+Inf"]`), testkit.Col("b", arrow.BinaryTypes.Binary, `["AP8=", ""]`))))
	for path, want := range map[string][2]string{
		"/v1/models/tf:predict":     {`{"instances":[{"x":NaN,"b":{"b64":"AP8="}},{"x":Infinity,"b":{"b64":""}}]}`, `{"y_bytes":"AP8=",`},
		"/v1/models/kserve:predict": {`{"instances":[{"x":null,"b":"AP8="},{"x":1e999,"b":""}]}`, `{"y_bytes":"{\"b64`},
		"/invocations":              {`{"dataframe_records":[{"x":null,"b":"AP8="},{"x":1e999,"b":""}]}`, `{"y_bytes":"{\"b64`},
	} {
		var request testkit.Buffer
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(&request, r.Body)
			if r.URL.Path == "/v1/models/kserve" {
				_, _ = io.WriteString(w, `{"name":"kserve","ready":true}`)
				return
			}
			_, _ = io.WriteString(w, `{"predictions":[{"y_bytes":{"b64":"AP8="}},{"y_bytes":{"b64":""}}]}`)
		}))
		printed := rig.Succeed(t, "score", input, "--model", "json+"+server.URL+path, "--features", "x,b", "--format", "jsonl")
		server.Close()
		testkit.Equal(t, path, request.String(), want[0])
		testkit.WantText(t, printed, want[1])
	}
}
