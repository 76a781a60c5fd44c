package oip

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// inferEachRow sends a request for each row down one stream, as only a request's
// id tells which row a reply is for.
func (r *replica) inferEachRow(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	err = r.transport.(*grpcTransport).pool.use(ctx, func(conn *grpc.ClientConn) (err error) {
		reply, err = r.stream(ctx, conn, inputs)
		return err
	})
	return reply, err
}

func (r *replica) stream(ctx context.Context, conn *grpc.ClientConn, inputs []model.Tensor) (model.Reply, error) {
	t := r.transport.(*grpcTransport)
	var sending sync.WaitGroup
	// The inputs must not be read after the return.
	defer sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(t.outgoing(ctx), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		service+"ModelStreamInfer")
	if err != nil {
		return model.Reply{}, grpcRefusal(err)
	}
	rows := inputs[0].Shape[0]
	sending.Go(func() {
		for row := range rows {
			message := t.encode(r.prepare(rowOf(inputs, row)))
			// Without this, a model that ends with a bare flag never seems to end.
			message.Id = strconv.Itoa(row)
			message.Parameters = map[string]*pb.Parameter{
				"triton_enable_empty_final_response": {Choice: &pb.Parameter_BoolParam{BoolParam: true}},
			}
			if stream.SendMsg(message) != nil {
				// The receiver learns why.
				return
			}
		}
		_ = stream.CloseSend()
	})
	return r.gather(stream, rows, t.limit)
}

func (r *replica) gather(stream grpc.ClientStream, rows, room int) (reply model.Reply, err error) {
	finished := make([]bool, rows)
	for open := rows; open > 0; {
		message := &pb.StreamResponse{}
		if err := stream.RecvMsg(message); errors.Is(err, io.EOF) {
			return reply, fmt.Errorf("the server ended the stream with %d rows unfinished", open)
		} else if err != nil {
			return reply, grpcRefusal(err)
		}
		if message.GetErrorMessage() != "" {
			return reply, &refusal{codes.Unknown, message.GetErrorMessage()}
		}
		room -= proto.Size(message) + 256
		if room < 0 {
			return reply, fmt.Errorf("%w: the replies are larger than %s", model.ErrTooLarge, setting.MaxReplyBytes)
		}
		one := message.GetInferResponse()
		row, err := strconv.Atoi(one.GetId())
		if err != nil || row < 0 || row >= rows || finished[row] {
			return reply, fmt.Errorf("the server answers request %q, which is not open", one.GetId())
		}
		if err := r.addAnswer(&reply, row, one); err != nil {
			return reply, err
		}
		finished[row] = one.GetParameters()["triton_final_response"].GetBoolParam()
		if finished[row] {
			open--
		}
	}
	return reply, nil
}

func (r *replica) addAnswer(reply *model.Reply, row int, message *pb.InferResponse) error {
	decoded, err := decodeGRPC(message)
	switch {
	case err != nil:
		return err
	case reply.Version == "":
		reply.Version = decoded.version
	case decoded.version != "" && decoded.version != reply.Version:
		return fmt.Errorf("%w: its version changed within one batch", model.ErrUnavailable)
	}
	outputs := r.restore(decoded.outputs)
	for i, t := range outputs {
		// Triton does not hold a decoupled model to its batch axis.
		declared := r.model.layout.Outputs
		at := slices.IndexFunc(declared, func(o model.TensorSpec) bool { return o.Name == t.Name })
		if at >= 0 && len(t.Shape) == len(declared[at].Shape) {
			outputs[i].Shape = append([]int{1}, t.Shape...)
		}
	}
	if len(outputs) > 0 {
		reply.Answers = append(reply.Answers, model.Answer{Row: row, Outputs: outputs})
	}
	return nil
}

func rowOf(batch []model.Tensor, row int) []model.Tensor {
	tensors := slices.Clone(batch)
	for i := range tensors {
		t, rows := &tensors[i], tensors[i].Shape[0]
		t.Shape = append([]int{1}, t.Shape[1:]...)
		if t.Type.Size() > 0 {
			t.Data = t.Data[row*len(t.Data)/rows:][:len(t.Data)/rows]
		} else {
			width := (len(t.Offsets) - 1) / rows
			t.Offsets = t.Offsets[row*width:][:width+1]
		}
	}
	return tensors
}
