package oip

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/volley-inference/volley/internal/backend/modelconfig"
	configpb "github.com/volley-inference/volley/internal/backend/modelconfig/pb"
	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/model"
)

const service = "/inference.GRPCInferenceService/"

type grpcTransport struct {
	pool   *connPool
	ref    *pb.ModelRef
	header http.Header
	limit  int
}

func newGRPC(host string, secure bool, name, version string, options remote.Options) (*grpcTransport, error) {
	t := &grpcTransport{ref: &pb.ModelRef{Name: name, Version: version}, limit: options.ReplyLimit()}
	var err error
	t.header, err = options.Header()
	if err != nil {
		return nil, err
	}
	security := insecure.NewCredentials()
	if config, err := options.TLS(secure); err != nil {
		return nil, err
	} else if secure {
		security = credentials.NewTLS(config)
	}
	connect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: 5 * time.Second}
	t.pool = &connPool{dial: func() (*grpc.ClientConn, error) {
		// With passthrough, each new connection looks the name up afresh.
		return grpc.NewClient("passthrough:///"+host,
			grpc.WithTransportCredentials(security),
			grpc.WithConnectParams(connect),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(t.limit), grpc.MaxCallSendMsgSize(math.MaxInt32)))
	}}
	return t, nil
}

func (t *grpcTransport) outgoing(ctx context.Context) context.Context {
	header := t.header.Clone()
	md := metadata.MD{}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	for name, values := range header {
		md.Append(name, values...)
	}
	return metadata.NewOutgoingContext(ctx, md)
}

func (t *grpcTransport) call(ctx context.Context, method string, request, reply proto.Message) error {
	return t.pool.use(ctx, func(conn *grpc.ClientConn) error {
		return grpcRefusal(conn.Invoke(t.outgoing(ctx), service+method, request, reply))
	})
}

func grpcRefusal(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	if s.Code() == codes.Unknown {
		return &refusal{codes.Internal, s.Message()}
	}
	return &refusal{s.Code(), s.Message()}
}

func (t *grpcTransport) server(ctx context.Context) (*pb.ServerMetadata, error) {
	reply := &pb.ServerMetadata{}
	return reply, t.call(ctx, "ServerMetadata", &pb.ModelRef{}, reply)
}

func (t *grpcTransport) metadata(ctx context.Context) (*pb.ModelMetadata, error) {
	reply := &pb.ModelMetadata{}
	return reply, t.call(ctx, "ModelMetadata", t.ref, reply)
}

func (t *grpcTransport) config(ctx context.Context) (modelconfig.Config, error) {
	reply := &configpb.Response{}
	err := t.call(ctx, "ModelConfig", t.ref, reply)
	return modelconfig.Config{Config: reply.GetConfig()}, err
}

func (t *grpcTransport) ready(ctx context.Context, wholeServer bool) error {
	method := "ModelReady"
	request := t.ref
	reply := &pb.Readiness{}
	if wholeServer {
		method = "ServerReady"
		request = &pb.ModelRef{}
	}
	if err := t.call(ctx, method, request, reply); err != nil || reply.GetReady() {
		return err
	}
	return errNotReady
}

var errNotReady = fmt.Errorf("%w: it says that it is not ready", model.ErrUnavailable)

func (t *grpcTransport) infer(ctx context.Context, r request) (answer response, err error) {
	err = t.onOneConnection(ctx, func(infer inferFunc) (err error) {
		answer, err = infer(ctx, r)
		return err
	})
	return answer, err
}

func (t *grpcTransport) onOneConnection(ctx context.Context, use func(inferFunc) error) error {
	return t.pool.use(ctx, func(conn *grpc.ClientConn) error {
		return use(func(ctx context.Context, r request) (response, error) { return t.inferOn(ctx, conn, r) })
	})
}

func (t *grpcTransport) inferOn(ctx context.Context, conn *grpc.ClientConn, r request) (response, error) {
	message := t.encode(r)
	if r.dialect.typedContents {
		if err := fillContents(message, r.inputs); err != nil {
			return response{}, err
		}
	}
	reply := &pb.InferResponse{}
	if err := conn.Invoke(t.outgoing(ctx), service+"ModelInfer", message, reply); err != nil {
		return response{}, grpcRefusal(err)
	}
	return decodeGRPC(reply)
}

func (t *grpcTransport) encode(r request) *pb.InferRequest {
	message := &pb.InferRequest{
		ModelName:    t.ref.GetName(),
		ModelVersion: t.ref.GetVersion(),
		Parameters:   r.dialect.grpcParameters(),
	}
	for _, in := range r.inputs {
		tensor := &pb.Tensor{
			Name:       in.Name,
			Datatype:   datatypeOf(in.Type),
			Parameters: withContentType(r.dialect.contentTypeFor(in.Type)),
		}
		for _, size := range in.Shape {
			tensor.Shape = append(tensor.Shape, int64(size))
		}
		message.Inputs = append(message.Inputs, tensor)
		message.RawInputContents = append(message.RawInputContents, r.dialect.raw(in))
	}
	for _, name := range r.dialect.outputs {
		output := &pb.InferRequest_Output{Name: name}
		if count := int64(r.dialect.classes); count > 0 {
			best := &pb.Parameter{Choice: &pb.Parameter_Int64Param{Int64Param: count}}
			output.Parameters = map[string]*pb.Parameter{"classification": best}
		}
		message.Outputs = append(message.Outputs, output)
	}
	return message
}

func decodeGRPC(reply *pb.InferResponse) (response, error) {
	decoded := response{version: reply.GetModelVersion()}
	raw := reply.GetRawOutputContents()
	if len(raw) > 0 && len(raw) != len(reply.GetOutputs()) {
		return decoded, fmt.Errorf("the model's reply has %d outputs, but the bytes of %d",
			len(reply.GetOutputs()), len(raw))
	}
	for i, t := range reply.GetOutputs() {
		out, err := newOutput(t.GetName(), t.GetDatatype(), contentTypeOf(t.GetParameters()), toInts(t.GetShape()))
		if err == nil && len(raw) > 0 {
			err = out.setRaw(raw[i])
		} else if err == nil {
			err = out.setContents(t.GetContents())
		}
		if err != nil {
			return decoded, outputError(t.GetName(), err)
		}
		decoded.outputs = append(decoded.outputs, out.Tensor)
	}
	return decoded, nil
}

// setContents reads the typed form, which the protocol lets a server answer in.
func (o *output) setContents(c *pb.Contents) (err error) {
	switch o.Type {
	case model.Bool:
		o.Data = model.NewTensor("", c.GetBoolContents()).Data
	case model.Float32:
		o.Data = model.NewTensor("", c.GetFp32Contents()).Data
	case model.Float64:
		o.Data = model.NewTensor("", c.GetFp64Contents()).Data
	case model.Int64:
		o.Data = model.NewTensor("", c.GetInt64Contents()).Data
	case model.Uint64:
		o.Data = model.NewTensor("", c.GetUint64Contents()).Data
	case model.Int8, model.Int16, model.Int32:
		for i := 0; i < len(c.GetIntContents()) && err == nil; i++ {
			err = o.appendInteger(uint64(c.GetIntContents()[i]), c.GetIntContents()[i] < 0)
		}
	case model.Uint8, model.Uint16, model.Uint32:
		for i := 0; i < len(c.GetUintContents()) && err == nil; i++ {
			err = o.appendInteger(uint64(c.GetUintContents()[i]), false)
		}
	case model.Float16, model.BFloat16:
		err = errors.New("has 16-bit floats, which exist only in raw form")
	default:
		for i := 0; i < len(c.GetBytesContents()) && err == nil; i++ {
			err = o.appendBytes(c.GetBytesContents()[i])
		}
	}
	return err
}

func (t *grpcTransport) close() { t.pool.closeIdle() }
