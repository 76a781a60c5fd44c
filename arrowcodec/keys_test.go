package arrowcodec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/format/jsonl"
	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// seen gives, for each row of a JSON message, what the model is sent or why the row fails.
func seen(t *testing.T, codec *Codec, reader *jsonl.Reader, payload string) (rows []string) {
	t.Helper()
	var parsed table.Table
	_, err := reader.ReadMessage(&parsed, []byte(payload))
	testkit.Must(t, err)
	m, err := codec.bindTable(&parsed)
	testkit.Must(t, err)
	defer m.Release()
	for row := range m.Rows() {
		if m.hasFailed(row) {
			rows = append(rows, "fails: "+m.reasons[row])
			continue
		}
		sent := m.viewRows(row, row+1)[0]
		if sent.Type == model.Text {
			rows = append(rows, string(sent.Data))
		} else {
			rows = append(rows, fmt.Sprint(sent.Keys, model.Values[float32](sent)))
		}
	}
	return rows
}

func TestARowOfJSONFaresAsItWouldAlone(t *testing.T) {
	sparse := model.TensorSpec{Name: "m", Type: model.Float32, Shape: []int{10}, Sparse: true}
	for name, c := range map[string]struct {
		input model.TensorSpec
		rows  [][2]string
	}{
		"numbers": {features("a", "b"), [][2]string{
			{`{"a":1,"b":2.5}`, "[1 2.5]"},
			{`{"b":"3","a":NaN}`, "[NaN 3]"},
			{`{"a":true}`, "[1 NaN]"},
			{`{"a":null,"b":""}`, "[NaN NaN]"},
			{`{"a":12345678901234567890,"b":-Infinity}`, "[1.2345679e+19 -Inf]"},
			{`{"a":"many","b":1}`, `fails: column "a": "many" is not a number`},
			{`{"a":[1],"b":1}`, `fails: column "a": "[1]" is a list`},
			{`{"a":{"c":1},"b":1}`, `fails: column "a"`},
			{`{"a":1,"a":2}`, `fails: key "a" is given twice`},
			{`{"id":1}`, `fails: `},
			{`{"a":1,"_error":"earlier"}`, `fails: earlier`},
		}},
		"near matches": {features("a", "b"), [][2]string{
			{`{"A":1,"user":{"b":2}}`, "[1 2]"},
			{`{"A":3,"user":"unknown"}`, "[3 NaN]"},
			{`{"user":{"b":4}}`, "[NaN 4]"},
		}},
		"paths": {features("user.age", "b"), [][2]string{
			{`{"user":{"age":30},"b":1}`, "[30 1]"},
			{`{"user":{},"b":1}`, "[NaN 1]"},
			{`{"user":null,"b":1}`, "[NaN 1]"},
			{`{"user":5,"b":1}`, `fails: key "user" has "5", and no object`},
		}},
		"lists": {tensor("v", model.Float32, 2), [][2]string{
			{`{"v":[1,2.5]}`, "[1 2.5]"},
			{`{"v":["1",null]}`, "[1 NaN]"},
			{`{"v":[1]}`, "fails: column \"v\": the list has 1 values"},
			{`{"v":7}`, "fails: column \"v\""},
			{`{"v":[1,"x"]}`, "fails: column \"v\""},
		}},
		"sparse": {sparse, [][2]string{
			{`{"m":{"3":1,"9":0.5}}`, "[3 9] [1 0.5]"},
			{`{"m":{"2":"4"}}`, "[2] [4]"},
			{`{"m":{}}`, "[] []"},
			{`{"m":{"k":1}}`, "fails: column \"m\""},
		}},
		"text": {tensor("s", model.Text), [][2]string{
			{`{"s":"NA"}`, "NA"},
			{`{"s":"a\"\u00e9"}`, `a"é`},
			{`{"s":5}`, `fails: column "s": 5 is no string`},
			{`{"s":null}`, `fails: column "s" has a null`},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			codec := newCodec(t, Config{}, c.input)
			reader := &jsonl.Reader{MaxBytes: 1 << 20, Expected: codec.expectedKeys()}
			for _, own := range c.rows {
				testkit.WantText(t, seen(t, codec, reader, own[0])[0], own[1])
				for _, other := range c.rows {
					both := seen(t, codec, reader, "["+own[0]+","+other[0]+"]")
					testkit.WantText(t, both[0]+" beside "+other[0], own[1])
					testkit.Equal(t, "fails", strings.HasPrefix(both[0], "fails"), strings.HasPrefix(own[1], "fails"))
					testkit.WantText(t, both[1]+" after "+own[0], other[1])
				}
			}
		})
	}
}

func TestAFeatureThatStopsComingIsMissed(t *testing.T) {
	codec := newCodec(t, Config{}, features("amount", "rare", "unset"))
	reader := &jsonl.Reader{MaxBytes: 1 << 20, Expected: codec.expectedKeys()}
	send := func(count int, amount string) {
		for i := range count {
			rare := strings.Repeat(`"rare":1,`, max(0, 1-i%15))
			seen(t, codec, reader, fmt.Sprintf(`{%s"%s":1,"unset":null}`, rare, amount))
		}
	}
	send(100, "amount")
	send(19, "amount_eur")
	testkit.Equal(t, "warnings", codec.missedFeatures(), nil)
	send(1, "amount_eur")
	testkit.Equal(t, "warnings", len(codec.missedFeatures()), 1)
	testkit.WantError(t, codec.missedFeatures()[0], `"amount" has been absent`, `did you mean "amount_eur"`)
	send(1, "amount")
	testkit.Equal(t, "warnings", codec.missedFeatures(), nil)
}
