package integration

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/integration/rig"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/model"
)

// These servers inject what the real ones in integration/real cannot be made to do.

type endpoint struct {
	address string
	mu      sync.Mutex
	// posts are the requests so far.
	posts []gjson.Result
}

// startEndpoint gives answer each request, and how many came before it.
func startEndpoint(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, body gjson.Result, before int)) *endpoint {
	e := &endpoint{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		if r.Method != http.MethodPost || !json.Valid(data) {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		e.mu.Lock()
		before := len(e.posts)
		e.posts = append(e.posts, gjson.ParseBytes(data))
		e.mu.Unlock()
		answer(w, r, gjson.ParseBytes(data), before)
	}))
	t.Cleanup(server.Close)
	e.address = server.URL
	return e
}

func (e *endpoint) requests() []gjson.Result {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.posts)
}

func (e *endpoint) chat() string       { return "openai+" + e.address + "/v1/chat/completions?model=org/m" }
func (e *endpoint) embeddings() string { return "openai+" + e.address + "/v1/embeddings?model=m" }

func promptIn(body gjson.Result) string { return body.Get("messages|@reverse|0.content").Str }

func say(w http.ResponseWriter, text string) {
	quoted, _ := json.Marshal(text)
	_, _ = fmt.Fprintf(w, `{"choices":[{"message":{"content":%s},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":3,"completion_tokens":2}}`, quoted)
}

func echo(w http.ResponseWriter, _ *http.Request, body gjson.Result, _ int) { say(w, promptIn(body)) }

func numberedTexts(t *testing.T, rows int) string {
	text := "id,review\n"
	for id := range rows {
		text += fmt.Sprintf("%d,text %d\n", id, id)
	}
	return testkit.WriteFile(t, "in.csv", text)
}

func TestARowsTextIsOnlyEverText(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, echo)
	for name, content := range map[string]string{
		"in.csv":   "zip,review\n007,\"{zip} \"\"{{x}}\"\"\"\n12,\n",
		"in.jsonl": `{"zip":"007","review":"{zip} \"{{x}}\""}` + "\n" + `{"zip":"12"}`,
	} {
		outcome := rig.Run(t, rig.Worker("score", testkit.WriteFile(t, name, content), "--model", e.chat(), "--raw-formulas",
			"--prompt", "{{{zip}}}: {review}", "--system", "Be brief", "--param", "stop=[\"a,b\"]", "--param", "user=me"))
		rows := readCSV(t, outcome.Want(t, 3, "read 3 tokens, and written 2", `"review"`, "null").Stdout)
		testkit.Equal(t, name, rows[:2], [][]string{{"text", "finish_reason", "_error"}, {`{007}: {zip} "{{x}}"`, "stop", ""}})
	}
	testkit.Equal(t, "calls", len(e.requests()), 2)
	testkit.WantText(t, rig.Succeed(t, "score", testkit.WriteFile(t, "in.csv", "review\nNone\n"), "--model", e.chat(), "--prompt", "{review}!"), "None!")
	testkit.Equal(t, "the request", e.requests()[0].Get("[model,stop,user,messages.0]").Raw,
		`["org/m",["a,b"],"me",{"role":"system","content":"Be brief"}]`)
}

func TestMistakesInTheSettingsAreRefusedBeforeAnyCall(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, echo)
	input := numberedTexts(t, 3)
	twoTexts := testkit.WriteFile(t, "two.csv", "title,body\nab,cd\n")
	for want, args := range map[string][]string{
		"needs a --prompt":      {input, "--model", e.chat()},
		"in single braces":      {input, "--model", e.chat(), "--prompt", "{{review}}"},
		"has a lone {":          {input, "--model", e.chat(), "--prompt", `As {"a": 1}: {review}`},
		`did you mean "review"`: {input, "--model", e.chat(), "--prompt", "{revieww}"},
		"are for an address":    {input, "--model", e.embeddings(), "--system", "Be brief"},
		"--prompt is for":       {penguins, "--model", penguinModel, "--prompt", "{island}"},
		"--chunk are for":       {input, "--model", e.embeddings(), "--chunk", "256"},
		"only model=":           {input, "--model", e.embeddings() + "&key=hunter2"},
		`cannot set "input"`:    {input, "--model", e.embeddings(), "--param", "input=x"},
		"there are several":     {twoTexts, "--model", e.embeddings()},
		"no commas in a number": {input, "--model", e.embeddings(), "--rate", "10,100"},
		"--param is for":        {penguins, "--model", penguinModel, "--param", "a=1"},
		"--pooling, ":           {penguins, "--model", penguinModel, "--pooling", "mean"},
	} {
		outcome := rig.Run(t, rig.Worker(append([]string{"score"}, args...)...))
		testkit.WantText(t, outcome.Stderr, want)
		testkit.Equal(t, "it fails, and shows no secret", outcome.Code != 0 && !strings.Contains(outcome.Stderr, "hunter2"), true)
	}
	testkit.Equal(t, "calls", len(e.requests()), 0)
}

// pydanticSchema has the forms that model_json_schema writes.
const pydanticSchema = `{"$defs":{"Mood":{"enum":["up","down"],"type":"string"},"Place":{"type":"object"}},
"properties":{"mood":{"$ref":"#/$defs/Mood"},"n":{"anyOf":[{"type":"integer"},{"type":"null"}],"default":null},
"a.b":{"type":"number"},"tags":{"items":{"type":"string"},"type":"array"},"at":{"$ref":"#/$defs/Place"}},
"required":["mood"],"title":"Row","type":"object"}`

func TestAReplyThatDoesNotFitIsTriedAgainAndThenFailsWithItsText(t *testing.T) {
	t.Parallel()
	replies := []string{
		`{"mood":"up","n":9007199254740993,"a.b":2,"tags":["x"],"at":{"z":1}}`,
		"Sure!", "```json\n{\"mood\":\"down\"}\n```",
		`{"mood":"odd"}`, `{"mood":"odd"}`, `{"mood":"odder"}`,
	}
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, _ gjson.Result, before int) { say(w, replies[before]) })
	outcome := rig.Run(t, rig.Worker("score", numberedTexts(t, 3), "--model", e.chat(), "--prompt", "{review}", "--keep=",
		"--schema", testkit.WriteFile(t, "s.json", "\ufeff"+pydanticSchema), "--concurrency", "1", "--format", "jsonl"))
	lines := strings.Split(outcome.Want(t, 3, "in 3 tries", `{"mood":"odder"}`, "read 18 tokens").Stdout, "\n")
	testkit.Equal(t, "rows", lines[:2], []string{
		`{"mood":"up","n":9007199254740993,"a.b":2.0,"tags":["x"],"at":"{\"z\":1}","_error":null}`,
		`{"mood":"down","n":null,"a.b":null,"tags":null,"at":null,"_error":null}`,
	})
	testkit.Equal(t, "the format", e.requests()[0].Get("response_format.json_schema.schema.title").Str, "Row")
}

func TestEmbeddingsAreMatchedByIndex(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, _ int) {
		var items []string
		for i, text := range slices.Backward(body.Get("input").Array()) {
			id, _ := strconv.ParseFloat(strings.TrimPrefix(text.Str, "text "), 32)
			embedding := fmt.Sprintf("[%v,1]", id)
			if i%2 == 0 {
				embedding = strconv.Quote(base64.StdEncoding.EncodeToString(model.NewTensor("", []float32{float32(id), 1}).Data))
			}
			if id == 40 {
				i = 1000
			}
			items = append(items, fmt.Sprintf(`{"index":%d,"embedding":%s}`, i, embedding))
		}
		_, _ = fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
	})
	rows := readCSV(t, rig.Run(t, rig.Worker("score", numberedTexts(t, 5000), "--model", e.embeddings(), "--limit", "700")).
		Want(t, 3, "699 scored, 1 failed", "index is missing, repeated or out of range").Stdout)
	for _, row := range rows[1:] {
		testkit.Equal(t, "row "+row[0], row[1] == "["+row[0]+".0,1.0]", row[0] != "40")
	}
	for _, request := range e.requests() {
		for _, text := range request.Get("input").Array() {
			id, _ := strconv.Atoi(strings.TrimPrefix(text.Str, "text "))
			testkit.Equal(t, "it is within the limit", id < 700, true)
		}
	}
}

func TestABadKeyOrAUsedUpQuotaStopsTheJobAndBlamesNoRow(t *testing.T) {
	t.Parallel()
	const key = "sk-very-secret"
	for want, status := range map[string]int{"check the key in VOLLEY_API_KEY": 401, "quota is used up": 429} {
		var isRefusing atomic.Bool
		isRefusing.Store(true)
		e := startEndpoint(t, func(w http.ResponseWriter, r *http.Request, body gjson.Result, before int) {
			if r.Header.Get("Authorization") == "Bearer "+key && (before < 50 || !isRefusing.Load()) {
				say(w, promptIn(body))
				return
			}
			w.WriteHeader(status)
			code := map[int]string{401: "invalid_api_key", 429: "insufficient_quota"}[status]
			_, _ = fmt.Fprintf(w, `{"error":{"message":"No: %s","code":%q}}`, key, code)
		})
		args := []string{"score", numberedTexts(t, 100), "--model", e.chat(), "--prompt", "{review}", "-o", t.TempDir() + "/o.csv"}
		run := func() rig.Outcome {
			command := rig.Worker(args...)
			command.Env = append(command.Env, "VOLLEY_API_KEY="+key)
			return rig.Run(t, command)
		}
		testkit.Equal(t, "the key is shown", strings.Contains(run().Want(t, 1, want).Stderr, key), false)
		isRefusing.Store(false)
		run().Want(t, 0, "100 scored, 0 failed", "done by an earlier run")
	}
}

func TestAShadowOnAnotherServerGetsNoKey(t *testing.T) {
	t.Parallel()
	tell := func(w http.ResponseWriter, r *http.Request, _ gjson.Result, _ int) {
		say(w, r.Header.Get("Authorization"))
	}
	rows := readCSV(t, rig.Succeed(t, "score", numberedTexts(t, 1), "--model", startEndpoint(t, tell).chat(),
		"--shadow", startEndpoint(t, tell).chat(), "--prompt", "{review}", "--api-key", "k"))
	testkit.Equal(t, "the row", rows[1], []string{"0", "Bearer k", "stop", "", "stop", ""})
}

func TestRowsThatAServerRefusesCostFewCalls(t *testing.T) {
	t.Parallel()
	const rows = 200
	var paid atomic.Int64
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, before int) {
		switch text := promptIn(body); {
		case before == 20:
			w.Header().Set("Retry-After-Ms", "50")
			w.WriteHeader(http.StatusTooManyRequests)
		case text == "text 50":
			http.Error(w, `{"error":{"code":"context_length_exceeded"}}`, http.StatusBadRequest)
		case text == "text 100":
			http.Error(w, `{"error":{"message":"Request too large for m"}}`, http.StatusTooManyRequests)
		case text == "text 199":
			w.WriteHeader(http.StatusInternalServerError)
		default:
			paid.Add(1)
			say(w, text)
		}
	})
	rig.Run(t, rig.Worker("score", numberedTexts(t, rows), "--model", e.chat(), "--prompt", "{review}")).
		Want(t, 3, "197 scored, 3 failed", "asks to wait")
	tooLong := slices.DeleteFunc(e.requests(), func(body gjson.Result) bool { return promptIn(body) != "text 50" })
	t.Logf("%d answered calls for %d good rows", paid.Load(), rows-3)
	testkit.Equal(t, "calls of the row that was named", len(tooLong), 1)
	testkit.Equal(t, "the probes are few", paid.Load() <= rows+40, true)
}

func TestAKilledJobRepeatsOnlyItsLastCalls(t *testing.T) {
	t.Parallel()
	const rows, killedAt = 1000, 900
	resume := make(chan struct{})
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, before int) {
		switch {
		case before == killedAt-1:
			// The passing of time is what is tested: it makes a checkpoint due.
			time.Sleep(2100 * time.Millisecond)
		case before >= killedAt:
			<-resume
		}
		say(w, promptIn(body))
	})
	folder := t.TempDir()
	args := []string{"score", numberedTexts(t, rows), "--model", e.chat(), "--prompt", "{review}", "--concurrency", "1", "-o", folder + "/o.csv"}
	release := sync.OnceFunc(func() { close(resume) })
	defer release()
	job := rig.Start(t, rig.Worker(args...))
	job.Until(t, "all answers are saved", func() bool {
		state, _ := os.ReadFile(folder + "/.o.csv.volley/state.json")
		return gjson.GetBytes(state, "Summary.rows").Int() == killedAt
	})
	job.Kill()
	release()
	rig.Run(t, rig.Worker(args...)).Want(t, 0, "1000 scored", "read 3000 tokens")
	testkit.Equal(t, "at most one call is repeated", len(e.requests()) <= rows+1, true)
}

func TestAJSONEndpointGetsNullsAndMayWidenItsAnswers(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, func(w http.ResponseWriter, r *http.Request, body gjson.Result, _ int) {
		_, _ = fmt.Fprintf(w, `{"predictions":[{"p":%s,"path":%q}]}`, body.Get("instances.0.x").Raw, r.URL.Path)
	})
	input := testkit.WriteFile(t, "in.jsonl", `{"x":null,"s":null}`+"\n"+`{"x":NaN,"s":"a"}`+"\n"+`{"x":2.5,"s":""}`)
	printed := rig.Succeed(t, "score", input, "--model", "json+"+e.address+"/predict/", "--features", "x,s",
		"--max-batch-size", "1", "--concurrency", "1")
	testkit.Equal(t, "the result", printed, "p,path,_error\n,/predict/,\n,/predict/,\n2.5,/predict/,\n")
	testkit.Equal(t, "the requests", fmt.Sprint(e.requests()),
		`[{"instances":[{"x":null,"s":null}]} {"instances":[{"x":null,"s":"a"}]} {"instances":[{"x":2.5,"s":""}]}]`)
}

func TestAStreamOfJSONIsPromptedAndItsTokensAreCounted(t *testing.T) {
	t.Parallel()
	js, listen := natstest.Start(t), rig.FreeAddress(t)
	js.Send("volley.m.in", []byte(`{"id":1,"a":"x","n":7}`), []byte(`{"id":2,"n":[1]}`),
		[]byte(`[{"id":4,"a":1.10,"n":7},{"id":5,"a":"x","n":1.5}]`), []byte(`{"id":3,"a":true,"n":{"k":1.5}}`))
	rig.StartRun(t, "--model", startEndpoint(t, echo).chat(), "--prompt", "{a} {n}", "--nats", js.URL, "--listen", listen)
	js.AwaitAcks("m")
	var texts []string
	for _, msg := range js.All("volley.m.out") {
		for _, row := range gjson.ParseBytes(msg.Data()).Array() {
			texts = append(texts, row.Get("[id,text]").Raw)
		}
	}
	slices.Sort(texts)
	testkit.Equal(t, "results", texts, []string{`[1,"x 7"]`, `[2,null]`, `[3,"true {\"k\":1.5}"]`, `[4,"1.1 7"]`, `[5,"x 1.5"]`})
	_, metrics := rig.Get("http://" + listen + "/metrics")
	testkit.Equal(t, "input tokens", regexp.MustCompile(`volley_tokens_total\{kind="input".*\} 12\n`).MatchString(metrics), true)
}

func TestAPredictionThatIsNullOrWouldBeRoundedFailsAlone(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, _ int) {
		answers := map[string]string{"text 0": "null", "text 7": `{"p":18446744073709551615}`}
		var predictions []string
		for _, row := range body.Get("instances").Array() {
			predictions = append(predictions, cmp.Or(answers[row.Str], `{"p":0.5}`))
		}
		_, _ = fmt.Fprintf(w, `{"predictions":[%s]}`, strings.Join(predictions, ","))
	})
	for _, rows := range []string{"1", "10"} {
		rig.Run(t, rig.Worker("score", numberedTexts(t, 100), "--model", "json+"+e.address, "--keep", "id",
			"--max-batch-size", rows, "--concurrency", "1")).Want(t, 3, "98 scored", "is null", "would be rounded")
	}
}

func TestManyBadRowsAtTheEndOfAChatJobFail(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, _ int) {
		if len(promptIn(body)) > len("text 9") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		say(w, "ok")
	})
	rig.Run(t, rig.Worker("score", numberedTexts(t, 30), "--model", e.chat(), "--prompt", "{review}", "--give-up-after", "10s")).
		Want(t, 3, "10 scored, 20 failed")
}

func TestAnEndpointGetsAFilesOwnColumnsAndDigits(t *testing.T) {
	t.Parallel()
	e := startEndpoint(t, func(w http.ResponseWriter, _ *http.Request, body gjson.Result, _ int) {
		_, _ = fmt.Fprintf(w, `{"predictions":%s}`, body.Get("instances.#.b").Raw)
	})
	// The first column is pandas' index.
	input := testkit.WriteFile(t, "in.csv", ",id,a,b\n0,x,9007199254740993,1\n1,y,,2\n")
	args := []string{"--model", "json+" + e.address, "--keep", "id"}
	rig.Succeed(t, append([]string{"score", input}, args...)...)
	testkit.Equal(t, "the request", e.requests()[0].Raw, `{"instances":[{"a":9007199254740993,"b":1},{"a":null,"b":2}]}`)
	wider := testkit.WriteFile(t, "wider.csv", "id,a,b,c\nz,1,2,3\n")
	rig.Run(t, rig.Worker(append([]string{"score", input, wider}, args...)...)).Want(t, 1, "another file has", "--features")

	js := natstest.Start(t)
	js.Send("volley.model.in", []byte(`{"id":1,"a":1,"b":2}`), []byte(`{"id":2,"a":1,"b":2,"late":3}`))
	rig.Succeed(t, append([]string{"run", "--nats", js.URL, "--until-idle"}, args...)...)
	testkit.WantText(t, fmt.Sprint(e.requests()), `[{"a":1,"b":2}]`, `[{"a":1,"b":2,"late":3}]`)
}
