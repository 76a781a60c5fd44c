package rig

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/testkit"
)

// Fault is what a FaultyModel does to a call.
type Fault int32

// The faults. With Errors the server still says that it is ready.
const (
	Healthy Fault = iota
	Away
	Errors
	Slow
	DropsCalls
)

// FaultyModel is a server of the protocol's core, whose model "m" answers y = 2x
// and fails a whole call that holds a negative x.
type FaultyModel struct {
	// Ref is for --model.
	Ref string
	// Rows counts those that were answered, and Traceparent is that of the last call.
	Rows        atomic.Int64
	Traceparent atomic.Value
	// Lenient makes it answer for a negative x too.
	Lenient atomic.Bool
	// AwayAt, if not zero, is the count of Rows from which on it is away.
	AwayAt atomic.Int64
	// Refused counts the requests while it was away.
	Refused atomic.Int64
	// Delay is how long every call takes. Set it before the first.
	Delay time.Duration
	fault atomic.Int32
}

// Set holds for all later calls.
func (m *FaultyModel) Set(fault Fault) { m.fault.Store(int32(fault)) }

// StartFaultyModel serves until the test ends.
func StartFaultyModel(t testing.TB) *FaultyModel {
	m := &FaultyModel{}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.Ref = server.URL + "/v2/models/m"
	return m
}

func (m *FaultyModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch fault := Fault(m.fault.Load()); {
	case fault == Away, m.AwayAt.Load() > 0 && m.Rows.Load() >= m.AwayAt.Load():
		m.Refused.Add(1)
		http.Error(w, "away", http.StatusServiceUnavailable)
	case r.Method == http.MethodGet:
		_, _ = io.WriteString(w, `{"inputs":[{"name":"x","datatype":"INT64","shape":[-1]}],`+
			`"outputs":[{"name":"y","datatype":"INT64","shape":[-1]}]}`)
	case fault == Errors:
		http.Error(w, "broken", http.StatusInternalServerError)
	case fault == DropsCalls:
		panic(http.ErrAbortHandler)
	case fault == Slow:
		time.Sleep(rand.N(300 * time.Millisecond))
		fallthrough
	default:
		time.Sleep(m.Delay)
		m.infer(w, r)
	}
}

func (m *FaultyModel) infer(w http.ResponseWriter, r *http.Request) {
	var call struct{ Inputs [1]struct{ Data []int64 } }
	if json.NewDecoder(r.Body).Decode(&call) != nil {
		return
	}
	ys := call.Inputs[0].Data
	for i, x := range ys {
		ys[i] = 2 * x
		if x < 0 && !m.Lenient.Load() {
			http.Error(w, "x is negative", http.StatusInternalServerError)
			return
		}
	}
	m.Rows.Add(int64(len(ys)))
	m.Traceparent.Store(r.Header.Get("Traceparent"))
	_ = json.NewEncoder(w).Encode(map[string]any{"outputs": []any{map[string]any{
		"name":     "y",
		"datatype": "INT64",
		"shape":    []int{len(ys)},
		"data":     ys,
	}}})
}

// Numbers is a message for a FaultyModel, whose columns id and x both hold these.
func Numbers(t testing.TB, xs ...int) []byte {
	texts := make([]string, len(xs))
	for i, x := range xs {
		texts[i] = strconv.Itoa(x)
	}
	values := "[" + strings.Join(texts, ",") + "]"
	return testkit.Stream(t, testkit.Col("id", arrow.PrimitiveTypes.Int64, values),
		testkit.Col("x", arrow.PrimitiveTypes.Int64, values))
}
