package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/backend"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/sinks"
	"github.com/volley-inference/volley/sinks/jsonl"
)

// penguinColumns have the JSON of some values that each may have.
var penguinColumns = []struct {
	name string
	arrow.DataType
	values []string
}{
	{"id", arrow.PrimitiveTypes.Int64, []string{"1", "-7", "9007199254740993"}},
	{"note", arrow.BinaryTypes.String, []string{`"a"`, `""`, `"NA"`, `"\"\u00e9\n"`, "null"}},
	{"island", arrow.BinaryTypes.String, []string{`"Dream"`, `"Biscoe"`, `"Atlantis"`, "null"}},
	{"sex", arrow.BinaryTypes.String, []string{`"male"`, `"female"`, "null"}},
	{"bill_length_mm", arrow.PrimitiveTypes.Float64, []string{"39.1", "50", "4.65e1", "1e300", "null"}},
	{"bill_depth_mm", arrow.PrimitiveTypes.Float64, []string{"13.25", "19", "null"}},
	{"flipper_length_mm", arrow.PrimitiveTypes.Int64, []string{"181", "220", "null"}},
	{"body_mass_g", arrow.PrimitiveTypes.Int64, []string{"3750", "5400", "null"}},
}

// drawPenguins gives the same rows as Arrow, and each as an object that is spelt in one of the ways that producers do.
func drawPenguins(t *rapid.T) (stream []byte, objects []string) {
	rows := rapid.IntRange(1, 5).Draw(t, "rows")
	pairs := make([][]string, rows)
	var columns []testkit.Column
	for c, column := range penguinColumns {
		values := rapid.SliceOfN(rapid.SampledFrom(column.values), rows, rows).Draw(t, column.name)
		columns = append(columns, testkit.Col(column.name, column.DataType, "["+strings.Join(values, ",")+"]"))
		for row, value := range values {
			isOdd := rapid.Bool().Draw(t, "is odd")
			switch {
			case isOdd && value == "null" && c > 2:
				continue
			case isOdd && c > 3:
				value = `"` + value + `"`
			}
			pairs[row] = append(pairs[row], fmt.Sprintf("%q: %s", column.name, value))
		}
	}
	for _, row := range pairs {
		objects = append(objects, "{"+strings.Join(rapid.Permutation(row).Draw(t, "order"), ", ")+"}")
	}
	return testkit.Stream(t, columns...), objects
}

// outcomes gives each row of JSON Lines with its keys sorted, and of its error only the column.
func outcomes(t testkit.Fataler, lines string) (rows []string) {
	type row = map[string]json.RawMessage
	var all []row
	for line := range strings.Lines(lines) {
		all = append(all, row{})
		testkit.Must(t, json.Unmarshal([]byte(line), &all[len(all)-1]))
	}
	slices.SortStableFunc(all, func(a, b row) int {
		x, y := a["_source_sequence"], b["_source_sequence"]
		return cmp.Or(len(x)-len(y), strings.Compare(string(x), string(y)))
	})
	for _, r := range all {
		reason, _, _ := strings.Cut(string(r["_error"]), ":")
		rows = append(rows, fmt.Sprintf("%s %s %s %s %d columns", r["id"], r["note"], r["prediction"], reason, len(r)))
	}
	return rows
}

func TestTheSameRowsFareAlikeAsArrowAndInEachFormOfJSON(t *testing.T) {
	t.Parallel()
	penguins, err := backend.Open(t.Context(), "../examples/penguins.json", backend.Options{})
	testkit.Must(t, err)
	var stored testkit.Buffer
	sink := jsonl.New(&stored, nil)
	t.Cleanup(sink.Close)
	js := natstest.Start(t)
	columns := arrowcodec.Config{Absent: arrowcodec.AbsentNull, Inputs: map[string]arrowcodec.Input{"sex": {Nulls: arrowcodec.NullsReject}}}
	start(t, js, Config{Model: penguins, Name: "m", Columns: columns, Sinks: []sinks.Sink{sink}})
	send := func(t *rapid.T, rows int, payloads ...string) []string {
		before := len(stored.String())
		for _, payload := range payloads {
			testkit.Must(t, js.Conn().Publish(in, []byte(payload)))
		}
		testkit.Eventually(t, "the rows", func() bool { return strings.Count(stored.String()[before:], "\n") == rows })
		return outcomes(t, stored.String()[before:])
	}
	testkit.Property(t, func(t *rapid.T) {
		stream, objects := drawPenguins(t)
		want := send(t, len(objects), string(stream))
		testkit.Equal(t, "an object each", send(t, len(objects), objects...), want)
		testkit.Equal(t, "an array", send(t, len(objects), "["+strings.Join(objects, ",\n")+"]"), want)
		testkit.Equal(t, "lines", send(t, len(objects), strings.Join(objects, "\r\n")), want)
	})
}

func texts(js natstest.Client, subject string) (all []string) {
	for _, msg := range js.All(subject) {
		all = append(all, string(msg.Data()))
	}
	slices.Sort(all)
	return all
}

func sendTexts(js natstest.Client, payloads ...string) {
	for _, payload := range payloads {
		js.Send(in, []byte(payload))
	}
	js.AwaitAcks("m")
}

func TestAResultAndADeadLetterHaveTheFormOfTheirInput(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	start(t, js, Config{Model: &doubler.Model{}})
	sendTexts(js,
		`{"id": 123456789012345678901, "price": 1.10, "tags": {"a": [1e3]}, "x": 1}`,
		`[{"id":1,"x":2}, {"id":2, "x":-2}]`,
		"{\"id\":3,\"x\":3}\n{broken\n{\"id\":4,\"x\":4.5}",
		`[]`)
	const poison = `"the model fails on this row: 500: negative x"`
	testkit.Equal(t, "results", texts(js, out), []string{
		`[]`,
		`[{"id":1,"y":4,"_error":null},{"id":2,"y":null,"_error":` + poison + `}]`,
		`{"id":123456789012345678901,"price":1.10,"tags":{"a":[1e3]},"y":2,"_error":null}`,
		`{"id":3,"y":6,"_error":null}` + "\n" + `{"y":null,"_error":"it is not one whole JSON object"}` + "\n" +
			`{"id":4,"y":null,"_error":"column \"x\": 4.5 does not fit the model's int64"}` + "\n",
	})
	testkit.Equal(t, "dead letters", texts(js, dead), []string{`[{"id":2, "x":-2}]`, "{broken\n{\"id\":4,\"x\":4.5}\n"})
}

func TestTheContentTypeDecides(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	start(t, js, Config{Model: &doubler.Model{}})
	for contentType, payload := range map[string]string{
		"application/vnd.apache.arrow.stream": `{"x":1}`,
		"Application/JSON; charset=utf-8":     "hello\n" + `{"x":2}`,
		"text/plain":                          `{"x":3}`,
	} {
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: in, Header: nats.Header{"content-type": {contentType}}, Data: []byte(payload)})
		testkit.Must(t, err)
	}
	js.AwaitAcks("m")
	testkit.Equal(t, "results", len(texts(js, out)), 2)
	testkit.WantText(t, strings.Join(texts(js, out), ""), `{"y":4,`, `{"y":6,`)
	testkit.Equal(t, "dead letters", texts(js, dead), []string{"hello\n", `{"x":1}`})
}

func TestTheOutputFormatHoldsForAnyInput(t *testing.T) {
	t.Parallel()
	for format, contentType := range map[string]string{"json": "application/x-ndjson", "arrow": "application/vnd.apache.arrow.stream"} {
		js := natstest.Start(t)
		start(t, js, Config{Model: &doubler.Model{}, OutputFormat: format})
		input := []byte(`[{"id":0,"x":0},{"id":1,"x":-2}]`)
		if format == "json" {
			input = doubler.Message(t, 0, 2, 1)
		}
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: in, Header: nats.Header{"Content-Type": {"x/y"}}, Data: input})
		testkit.Must(t, err)
		js.AwaitAcks("m")
		for _, subject := range []string{out, dead} {
			testkit.Equal(t, "the content type", js.All(subject)[0].Headers()["Content-Type"], []string{contentType})
		}
		if format == "arrow" {
			wantScores(t, js, 2, 1)
			continue
		}
		testkit.WantText(t, texts(js, out)[0], `{"id":0,"y":0,"_error":null}`+"\n"+`{"id":1,"y":null,`)
		testkit.Equal(t, "dead letters", texts(js, dead), []string{`{"id":1,"x":-2}` + "\n"})
	}
}

func TestAJSONResultThatIsTooLargeComesInParts(t *testing.T) {
	t.Parallel()
	js := natstest.Connect(t, natstest.Serve(t, server.Options{MaxPayload: 4096}).ClientURL())
	start(t, js, Config{Model: &doubler.Model{}})
	sendTexts(js, "["+strings.Repeat(`{"x":21},`, 400)+`{"x":21}]`)
	rows := 0
	for _, part := range texts(js, out) {
		var some []struct{ Y int }
		testkit.Must(t, json.Unmarshal([]byte(part), &some))
		rows += len(slices.DeleteFunc(some, func(row struct{ Y int }) bool { return row.Y != 42 }))
	}
	testkit.Equal(t, "rows, and whether in parts", fmt.Sprint(rows, js.Count(out) > 1), "401 true")

	sendTexts(js, `{"id":7,"x":1,"essay":"`+strings.Repeat("a", 4000)+`"}`)
	testkit.WantText(t, strings.Join(texts(js, out), ""), `{"id":7,"essay":null,"y":null,"_error":"the row's result does not fit`)
	testkit.WantText(t, js.All(dead)[0].Headers().Get("Volley-Error"), "does not fit")
}
