package angelserving

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/angel/angeltest"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

func open(t *testing.T, ref string) (*Model, error) {
	t.Helper()
	address, err := remote.ParseAddress(ref)
	testkit.Must(t, err)
	return Open(t.Context(), address, remote.Options{})
}

func mustOpen(t *testing.T, ref string) *Model {
	t.Helper()
	m, err := open(t, ref)
	testkit.Must(t, err)
	return m
}

func oneRow() []model.Tensor {
	input := model.NewTensor("features", []float32{0.5, 2}, 1, 6)
	input.Keys, input.Offsets = []int64{1, 3}, []int{0, 2}
	return []model.Tensor{input}
}

func TestDenseSparseAndEmptyRows(t *testing.T) {
	angeltest.WantScores(t, mustOpen(t, serve(t, "lr")), "../angel/testdata/lr")
}

func TestNamedFields(t *testing.T) {
	m := mustOpen(t, serve(t, "pmml"))
	reply, err := m.Infer(t.Context(), []model.Tensor{model.NewTensor("a", []float64{1, 1e-7}), model.NewTensor("b", []float64{0.5, -4})})
	testkit.Must(t, err)
	testkit.Equal(t, "1 + 2a - b/2", model.Values[float64](reply.Outputs[0]), []float64{2.75, 3.0000002})
	_, err = m.Infer(t.Context(), []model.Tensor{model.NewTensor("a", []float64{1}), model.NewTensor("b", []float64{math.NaN()})})
	testkit.WantError(t, err, `field "b" is null`, "Config.Fill")
}

func TestTheFMFaultIsExplained(t *testing.T) {
	_, err := mustOpen(t, serve(t, "fm")).Infer(t.Context(), oneRow())
	testkit.WantError(t, err, "misconfigured", "NullPointerException", "folder to the model's address")
}

// This was recorded with the lr model, under the model type T_FLOAT_SPARSE_LONGKEY.
func TestLongKeysAreRefused(t *testing.T) {
	_, err := open(t, serve(t, "long"))
	testkit.WantError(t, err, "64 bits", "folder to the model's address")
}

func TestUnknownNamesAndVersionsAreRefused(t *testing.T) {
	ref := serve(t, "lr")
	_, err := open(t, ref+"/versions/2")
	testkit.WantError(t, err, "no version 2", `"1"`)
	_, err = open(t, ref+"x")
	testkit.WantError(t, err, `no model "lrx"`)
}

func TestDroppedRowsAndHiddenErrorsAreCaught(t *testing.T) {
	m, good := mustOpen(t, serve(t, "lr")), []byte("[1.0,2.0,3.0,4.0,5.0,6.0]")
	_, err := m.predict(t.Context(), [][]byte{good, []byte("null"), good})
	testkit.WantError(t, err, "answered 2 of 3 rows")
	_, err = m.predict(t.Context(), [][]byte{good})
	testkit.Must(t, err)
	_, err = m.predict(t.Context(), [][]byte{good, []byte("[1.0]")})
	testkit.Equal(t, "error", fmt.Sprint(err), `the server answers "null"`)
}

func TestAReplyIsNotBelievedOnceItsVersionIsGone(t *testing.T) {
	var called atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := `{"model_version_status":[{"version":"1","state":"AVAILABLE"}],"typeMap":{"keyType":"DT_INT32","valueType":"DT_FLOAT"},"dim":"6"}`
		if r.Method == http.MethodPost {
			called.Store(true)
			body, _ := io.ReadAll(r.Body)
			reply = `{"predictions":[` + sums(gjson.GetBytes(body, "instances").Array()) + "]}"
		} else if called.Load() {
			reply = strings.Replace(reply, `"1"`, `"2"`, 1)
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	m := mustOpen(t, "angel+"+server.URL+"/v1/models/lr")
	_, err := m.Infer(t.Context(), oneRow())
	testkit.Equal(t, "asks for the call again", errors.Is(err, model.ErrUnavailable), true)
	reply, err := m.Infer(t.Context(), oneRow())
	testkit.Must(t, err)
	testkit.Equal(t, "version", reply.Version, "2")
}

func FuzzReadPredictions(f *testing.F) {
	f.Add([]byte(`{"predictions":[{"y":"1.0","z":"N/A"},{"y":"2.0E-5","z":"a"}]}`))
	f.Add([]byte("{\"error\": \"null\n\"}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		m := &Model{version: "1", isNumber: map[string]bool{}}
		predictions, err := m.readPredictions(body, 2)
		if err != nil {
			return
		}
		outputs, _ := m.namedOutputs(predictions)
		for _, out := range outputs {
			testkit.Equal(t, "rows", out.Shape[0], 2)
		}
	})
}

func TestACallNeverTakesTheScoresOfAnotherClient(t *testing.T) {
	var held atomic.Pointer[[]byte]
	var mixedUp atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := `{"model_version_status":[{"version":"1","state":"AVAILABLE"}],"typeMap":{"keyType":"DT_INT32","valueType":"DT_FLOAT"},"dim":"6"}`
		if r.Method == http.MethodPost {
			body, _ := io.ReadAll(r.Body)
			held.Store(&body)
			time.Sleep(time.Millisecond)
			scored := held.Load()
			if scored != &body {
				mixedUp.Add(1)
			}
			reply = `{"predictions":[` + sums(gjson.GetBytes(*scored, "instances").Array()) + "]}"
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	var clients sync.WaitGroup
	for client := range 3 {
		m := mustOpen(t, "angel+"+server.URL+"/v1/models/lr")
		clients.Go(func() {
			for call := 0; call < 30; {
				// The first client's rows all score as one of zeros does.
				input, value := oneRow(), float32(client*(100+call))
				copy(model.Values[float32](input[0]), []float32{value, 0})
				reply, err := m.Infer(t.Context(), input)
				if errors.Is(err, errNotOurs) || errors.Is(err, errOtherCount) {
					continue
				}
				if err != nil || model.Values[float64](reply.Outputs[0])[0] != float64(value) {
					t.Errorf("for %v: %v, %v", value, reply, err)
				}
				call++
			}
		})
	}
	clients.Wait()
	testkit.Equal(t, "the server has mixed some up", mixedUp.Load() > 0, true)
}

func TestFieldsThatTheServerWouldCastWronglyAreRefused(t *testing.T) {
	for types, isRefused := range map[string]bool{
		"STRING DOUBLE INT32": false, "DOUBLE FLOAT INT32": false, "FLOAT FLOAT": false,
		"DOUBLE STRING": true, "INT32 DOUBLE": true, "FLOAT DOUBLE": true, "FLOAT INT32": true,
	} {
		var fields []string
		for i, kind := range strings.Fields(types) {
			fields = append(fields, fmt.Sprintf(`"f%d":"DT_%s"`, 9-i, kind))
		}
		err := new(Model).describeInputs(gjson.Parse(`{"typeMap":{` + strings.Join(fields, ",") + "}}"))
		testkit.Equal(t, types, err != nil && strings.Contains(err.Error(), `first field, "f9"`), isRefused)
	}
}
