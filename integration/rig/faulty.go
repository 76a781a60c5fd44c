package rig

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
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
	Hangs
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

	// Input, if set, makes the model take a float of that name. It then cannot answer.
	Input string
	// Delay is how long every call takes. Set it, and the next two, before the first.
	Delay time.Duration
	// Caches has it answer a repeated call even during Errors and DropsCalls.
	Caches bool
	// FailsEveryWay lets a negative x choose the error, or a hang.
	FailsEveryWay bool

	fault atomic.Int32
	cache sync.Map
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
	call, _ := io.ReadAll(r.Body)
	_, isCached := m.cache.Load(string(call))
	fault := Fault(m.fault.Load())
	switch {
	case fault == Away, m.AwayAt.Load() > 0 && m.Rows.Load() >= m.AwayAt.Load():
		m.Refused.Add(1)
		http.Error(w, "away", http.StatusServiceUnavailable)
	case r.Method == http.MethodGet:
		input := `"name":"x","datatype":"INT64"`
		if m.Input != "" {
			input = `"name":"` + m.Input + `","datatype":"FP32"`
		}
		_, _ = io.WriteString(w, `{"inputs":[{`+input+`,"shape":[-1]}],`+
			`"outputs":[{"name":"y","datatype":"INT64","shape":[-1]}]}`)
	case isCached:
		m.infer(w, r, call)
	case fault == Errors:
		http.Error(w, "broken", http.StatusInternalServerError)
	case fault == Hangs:
		<-r.Context().Done()
	case fault == DropsCalls:
		panic(http.ErrAbortHandler)
	case fault == Slow:
		time.Sleep(rand.N(300 * time.Millisecond))
		fallthrough
	default:
		time.Sleep(m.Delay)
		m.infer(w, r, call)
	}
}

func (m *FaultyModel) infer(w http.ResponseWriter, r *http.Request, call []byte) {
	var request struct{ Inputs [1]struct{ Data []int64 } }
	if json.Unmarshal(call, &request) != nil {
		return
	}
	ys := request.Inputs[0].Data
	for i, x := range ys {
		ys[i] = 2 * x
		if x < 0 && !m.Lenient.Load() {
			m.failFor(x, w, r)
			return
		}
	}
	if m.Caches {
		m.cache.Store(string(call), true)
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

func (m *FaultyModel) failFor(x int64, w http.ResponseWriter, r *http.Request) {
	if m.FailsEveryWay {
		failures[-x%int64(len(failures))](w, r)
		return
	}
	http.Error(w, "x is negative", http.StatusInternalServerError)
}

// failures has one or more of each class that the worker knows.
var failures = []http.HandlerFunc{
	answer(http.StatusInternalServerError, "x is negative"),
	answer(http.StatusInternalServerError, "CUDA out of memory"),
	answer(http.StatusRequestEntityTooLarge, "too large"),
	answer(http.StatusBadRequest, "unexpected shape for input 'x'"),
	answer(http.StatusUnauthorized, "who are you"),
	answer(http.StatusNotFound, "the customer is not found"),
	answer(http.StatusTooManyRequests, "slow down"),
	answer(http.StatusServiceUnavailable, "away"),
	answer(http.StatusOK, "this is no reply"),
	func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
}

// WaysToFail is how many negative numbers in a row it takes to see them all.
var WaysToFail = len(failures)

func answer(status int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, status) }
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
