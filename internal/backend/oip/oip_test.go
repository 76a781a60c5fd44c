package oip

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// coreOnly has a model's metadata, its readiness and JSON inference, and no other route.
func coreOnly(infer http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v2/models/m", answer(200, `{"name":"m","versions":["9","10"],
		"inputs":[{"name":"x","datatype":"FP32","shape":[-1,2]}],"outputs":[{"name":"y","datatype":"FP64","shape":[-1]}]}`))
	mux.HandleFunc("GET /v2/models/m/ready", answer(200, ""))
	mux.HandleFunc("GET /v2/health/ready", answer(200, ""))
	mux.HandleFunc("POST /v2/models/m/infer", infer)
	return mux
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// divide writes NaN and Infinity bare, as Python's json module does.
func divide(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Inputs []struct {
			Shape []int
			Data  []float64
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var ys []string
	for x := call.Inputs[0].Data; len(x) > 0; x = x[2:] {
		ys = append(ys, strings.Replace(fmt.Sprint(x[0]/x[1]), "+Inf", "Infinity", 1))
	}
	_, _ = fmt.Fprintf(w, `{"outputs":[{"name":"y","datatype":"FP64","shape":[%d],"data":[%s]}]}`, call.Inputs[0].Shape[0], strings.Join(ys, ","))
}

func open(t *testing.T, url string, options remote.Options) (*Model, error) {
	t.Helper()
	address, err := remote.ParseAddress(url)
	testkit.Must(t, err)
	m, err := Open(t.Context(), address, Options{Options: options})
	if err == nil {
		t.Cleanup(func() { _ = m.Close() })
	}
	return m, err
}

func call(t *testing.T, infer http.HandlerFunc, options remote.Options) (model.Reply, error) {
	t.Helper()
	server := httptest.NewServer(coreOnly(infer))
	defer server.Close()
	m, err := open(t, server.URL+"/v2/models/m", options)
	testkit.Must(t, err)
	testkit.Must(t, m.Ready(t.Context()))
	testkit.Equal(t, "version and inputs", []any{m.Spec().Version, m.Spec().Inputs}, []any{"10", []model.TensorSpec{{Name: "x", Type: model.Float32, Shape: []int{2}}}})
	return m.Infer(t.Context(), []model.Tensor{model.NewTensor("x", []float32{1, 4, 0, 0, 1, 0}, 3, 2)})
}

func TestAServerWithOnlyTheCore(t *testing.T) {
	reply, err := call(t, divide, remote.Options{})
	testkit.Must(t, err)
	testkit.Equal(t, "y", fmt.Sprint(model.Values[float64](reply.Outputs[0])), fmt.Sprint([]float64{0.25, math.NaN(), math.Inf(1)}))
}

func TestTLSAndHeaders(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("Authorization"); token != "Bearer hunter2" {
			http.Error(w, "unknown token "+token, http.StatusUnauthorized)
			return
		}
		coreOnly(divide).ServeHTTP(w, r)
	}))
	defer server.Close()
	url := server.URL + "/v2/models/m"
	ca := testkit.WriteFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))

	_, err := open(t, url, remote.Options{})
	testkit.WantError(t, err, "misconfigured", "Options.CA")
	_, err = open(t, "grpcs"+strings.TrimPrefix(server.URL, "https")+"/m", remote.Options{})
	testkit.WantError(t, err, "misconfigured", "Options.CA")
	_, err = open(t, url, remote.Options{CA: ca, Headers: []string{"Authorization: Bearer hunter3"}})
	testkit.WantError(t, err, "misconfigured", "unknown token Bearer [secret]", "Options.Headers")
	_, err = open(t, url, remote.Options{CA: ca, Headers: []string{"Authorization: Bearer hunter2"}})
	testkit.Must(t, err)
}

func classOf(err error) string {
	for name, class := range map[string]error{"wait": model.ErrUnavailable, "split": model.ErrTooLarge, "stop": model.ErrMisconfigured} {
		if errors.Is(err, class) {
			return name
		}
	}
	return "suspect"
}

func TestFaultyRepliesAreSortedByWhatToDo(t *testing.T) {
	for _, c := range []struct {
		infer       http.HandlerFunc
		class, text string
	}{
		{answer(503, "busy"), "wait", "busy"},
		{answer(429, ""), "wait", "429"},
		{answer(413, ""), "split", "413"},
		{answer(200, strings.Repeat(" ", 2<<20)), "split", "Options.MaxReplyBytes"},
		{answer(302, ""), "stop", "the model's address"},
		{answer(500, `{"error":"x is odd"}`), "suspect", "x is odd"},
		{answer(200, "<html>"), "suspect", "not JSON"},
		{answer(200, `{"outputs":[{"name":"y","datatype":"INT8","shape":[1],"data":[300]}]}`), "suspect", `"y"`},
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "suspect", "connection broke"},
	} {
		_, err := call(t, c.infer, remote.Options{MaxReplyBytes: 1 << 20})
		testkit.WantError(t, err, c.text)
		testkit.Equal(t, err.Error(), classOf(err), c.class)
	}
}

func TestTheTextDecidesWhereTheCodeMisleads(t *testing.T) {
	for r, want := range map[refusal]string{
		{codes.InvalidArgument, "inference request batch-size must be <= 8 for 'm'"}:              "split",
		{codes.ResourceExhausted, "Received message larger than max (5000000 vs. 4194304)"}:       "split",
		{codes.InvalidArgument, "Request for unknown model: 'm' version 2 is not at ready state"}: "wait",
		{codes.Unavailable, "Exceeds maximum queue size"}:                                         "wait",
		{codes.InvalidArgument, "unexpected shape for input 'x' for model 'm'"}:                   "stop",
		{codes.Internal, "Failed to process the request(s): ValueError: user 7 is not found"}:     "suspect",
		{codes.Unavailable, "error reading from server: EOF"}:                                     "suspect",
	} {
		testkit.Equal(t, r.text, classOf(r.classify()), want)
	}
}

func TestAServerThatIsAwayIsWaitedFor(t *testing.T) {
	server := httptest.NewServer(coreOnly(divide))
	_, err := open(t, server.URL+"/v2/models/other", remote.Options{})
	testkit.WantError(t, err, `has no model "other"`)
	server.Close()
	for _, url := range []string{server.URL + "/v2/models/m", "grpc" + strings.TrimPrefix(server.URL, "http") + "/m"} {
		_, err := open(t, url, remote.Options{})
		testkit.Equal(t, fmt.Sprint(err), classOf(err), "wait")
	}
}

func TestACallEndsAtItsDeadline(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewServer(coreOnly(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	m, err := open(t, server.URL+"/v2/models/m", remote.Options{})
	testkit.Must(t, err)
	_, err = m.Infer(ctx, []model.Tensor{model.NewTensor("x", []float32{1, 2}, 1, 2)})
	testkit.WantError(t, err, "context canceled")
}

func FuzzDecodeREST(f *testing.F) {
	f.Add([]byte(`{"outputs":[{"name":"y","datatype":"FP16","shape":[1,2],"data":[[NaN,1]]},{"name":"s","datatype":"BYTES","shape":[2],"data":["a",null]}]}`), "")
	const head = `{"outputs":[{"name":"s","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5,"content_type":"pd_json"}}]}`
	f.Add([]byte(head+"\x01\x00\x00\x001"), fmt.Sprint(len(head)))
	f.Fuzz(func(t *testing.T, body []byte, jsonLength string) {
		reply, err := decodeREST(body, jsonLength)
		for _, out := range reply.outputs {
			if last := len(out.Offsets) - 1; err == nil && last >= 0 && out.Offsets[last] != len(out.Data) {
				t.Fatalf("the offsets of %q do not cover its data", out.Name)
			}
		}
	})
}
