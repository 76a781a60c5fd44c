package publish

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// errCodeAccountFull comes with the status of a bad request, but passes when space is freed.
const errCodeAccountFull = 10002

var errNotYetStored = errors.New("the stream knows the message's id but has not stored it; " +
	"after a refusal, a NATS 2.10 cluster takes that id again only when the duplicate window has passed")

// readAck is nil only if the stream has the message.
func readAck(ack *nats.Msg) error {
	if isPlainAck(ack.Data) {
		return nil
	}
	var reply struct {
		jetstream.PubAck
		Error *jetstream.APIError
	}
	err := json.Unmarshal(ack.Data, &reply)
	switch {
	case len(ack.Data) == 0:
		return jetstream.ErrNoStreamResponse
	case reply.Error != nil:
		return reply.Error
	case err != nil || reply.Stream == "":
		return jetstream.ErrInvalidJSAck
	case reply.Sequence == 0:
		// The leader notes an id before the write, and keeps it though that fails.
		return errNotYetStored
	}
	return nil
}

// isPlainAck spares the usual answer its parsing.
func isPlainAck(data []byte) bool {
	_, sequence, found := bytes.Cut(data, []byte(`"seq":`))
	isPositive := found && len(sequence) > 0 && '1' <= sequence[0] && sequence[0] <= '9'
	return isPositive && bytes.HasPrefix(data, []byte(`{"stream":"`)) && !bytes.Contains(data, []byte(`"error"`))
}

// isPermanent holds if the same message would be refused again, whatever else changes.
func isPermanent(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code == http.StatusBadRequest && refusal.ErrorCode != errCodeAccountFull
	}
	return errors.Is(err, nats.ErrBadHeaderMsg) || errors.Is(err, nats.ErrConnectionClosed)
}

func isTooLarge(err error) bool {
	const errCodeTooLarge = 10054
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == errCodeTooLarge || errors.Is(err, nats.ErrMaxPayload)
}
