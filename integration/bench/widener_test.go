//go:build real

package bench

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// widener answers each row with its first value, so many times over. It is the worst
// server for the worker's memory: it declares no size, takes any number of calls, and
// answers all of them at the same moment.
type widener struct{ values int }

func (w widener) answer(x []float32, rows int) (y []float32) {
	for row := range slices.Chunk(x, len(x)/rows) {
		y = append(y, slices.Repeat(row[:1], w.values)...)
	}
	const beat = 50 * time.Millisecond
	time.Sleep(time.Until(time.Now().Truncate(beat).Add(beat)))
	return y
}

func floatLists(name string, shape ...int64) []*pb.Tensor {
	return []*pb.Tensor{{Name: name, Datatype: "FP32", Shape: shape}}
}

func (w widener) overGRPC(b *testing.B) (ref string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(b, err)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(1<<30), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		var request pb.InferRequest
		switch err := stream.RecvMsg(&request); {
		case err != nil:
			return err
		case strings.HasSuffix(method, "ModelMetadata"):
			return stream.SendMsg(&pb.ModelMetadata{Inputs: floatLists("x", -1, -1), Outputs: floatLists("y", -1, -1)})
		case !strings.HasSuffix(method, "ModelInfer"):
			return stream.SendMsg(&pb.Readiness{Ready: true})
		}
		rows := request.Inputs[0].Shape[0]
		y := w.answer(model.Values[float32](model.Tensor{Type: model.Float32, Data: request.RawInputContents[0]}), int(rows))
		return stream.SendMsg(&pb.InferResponse{Outputs: floatLists("y", rows, int64(w.values)), RawOutputContents: [][]byte{model.NewTensor("", y).Data}})
	}))
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(server.Stop)
	return "grpc://" + listener.Addr().String() + "/m"
}

func (w widener) overJSON(b *testing.B) (ref string) {
	type tensor struct {
		Name     string    `json:"name"`
		Datatype string    `json:"datatype"`
		Shape    []int     `json:"shape"`
		Data     []float32 `json:"data"`
	}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var request struct{ Inputs []tensor }
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			_, _ = io.WriteString(reply, `{"inputs":[{"name":"x","datatype":"FP32","shape":[-1,-1]}],"outputs":[{"name":"y","datatype":"FP32","shape":[-1,-1]}]}`)
			return
		}
		x := request.Inputs[0]
		y := tensor{"y", "FP32", []int{x.Shape[0], w.values}, w.answer(x.Data, x.Shape[0])}
		_ = json.NewEncoder(reply).Encode(map[string][]tensor{"outputs": {y}})
	}))
	b.Cleanup(server.Close)
	return server.URL + "/v2/models/m"
}
