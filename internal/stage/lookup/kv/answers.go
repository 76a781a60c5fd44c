package kv

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/stage/lookup"
)

const statusHeader, descriptionHeader, operationHeader = "Status", "Description", "KV-Operation"

// readDirect takes only "not found" for a key that is missing. Any other status is an outage.
func readDirect(answer *nats.Msg) (lookup.Entry, error) {
	stamp := answer.Header.Get(jetstream.TimeStampHeaer)
	if stamp == "" && answer.Header.Get(statusHeader) == "404" {
		return lookup.Entry{}, nil
	}
	if stamp == "" {
		return lookup.Entry{}, refusalOf(answer)
	}
	stored, err := time.Parse(time.RFC3339Nano, stamp)
	return entryOf(answer.Header, answer.Data, stored), err
}

func refusalOf(answer *nats.Msg) error {
	return fmt.Errorf("the bucket does not serve: %s %s",
		answer.Header.Get(statusHeader), cmp.Or(answer.Header.Get(descriptionHeader), "no responders"))
}

func readFromLeader(answer *nats.Msg) (lookup.Entry, error) {
	var reply struct {
		Error   *jetstream.APIError
		Message *struct {
			Header []byte `json:"hdrs"`
			Data   []byte
			Time   time.Time
		}
	}
	err := json.Unmarshal(answer.Data, &reply)
	switch {
	case reply.Error != nil && reply.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return lookup.Entry{}, nil
	case reply.Error != nil:
		return lookup.Entry{}, reply.Error
	case err != nil || reply.Message == nil:
		return lookup.Entry{}, refusalOf(answer)
	}
	// A value with no headers gives an error and none.
	header, _ := nats.DecodeHeadersMsg(reply.Message.Header)
	return entryOf(header, reply.Message.Data, reply.Message.Time), nil
}

// entryOf has no value for the marker that a deleted or expired key leaves.
func entryOf(header nats.Header, data []byte, stored time.Time) lookup.Entry {
	operation := header.Get(operationHeader)
	if operation == "DEL" || operation == "PURGE" || header.Get(jetstream.MarkerReasonHeader) != "" {
		return lookup.Entry{}
	}
	if data == nil {
		data = []byte{}
	}
	return lookup.Entry{Value: data, Time: stored}
}
