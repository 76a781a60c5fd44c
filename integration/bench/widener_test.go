//go:build real

package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/grpc"

	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/model"
)

// widener answers each row with listValue, so many times over. It is the worst
// server for the worker's memory: it declares no size, takes any number of calls, and
// answers all of them at the same moment.
type widener struct{ values int }

func awaitBeat() {
	const beat = 50 * time.Millisecond
	time.Sleep(time.Until(time.Now().Truncate(beat).Add(beat)))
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
		y := slices.Repeat([]float32{listValue}, int(rows)*w.values)
		awaitBeat()
		return stream.SendMsg(&pb.InferResponse{Outputs: floatLists("y", rows, int64(w.values)), RawOutputContents: [][]byte{model.NewTensor("", y).Data}})
	}))
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(server.Stop)
	return "grpc://" + listener.Addr().String() + "/m"
}

func (w widener) overJSON(b *testing.B) (ref string) {
	row := strings.Repeat(fmt.Sprint(",", listValue), w.values)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		rows := gjson.GetBytes(request, "inputs.0.shape.0").Int()
		if rows == 0 {
			_, _ = io.WriteString(reply, `{"inputs":[{"name":"x","datatype":"FP32","shape":[-1,-1]}],"outputs":[{"name":"y","datatype":"FP32","shape":[-1,-1]}]}`)
			return
		}
		awaitBeat()
		_, _ = fmt.Fprintf(reply, `{"outputs":[{"name":"y","datatype":"FP32","shape":[%d,%d],"data":[%s`, rows, w.values, row[1:])
		for range rows - 1 {
			_, _ = io.WriteString(reply, row)
		}
		_, _ = io.WriteString(reply, "]}]}")
	}))
	b.Cleanup(server.Close)
	return server.URL + "/v2/models/m"
}
