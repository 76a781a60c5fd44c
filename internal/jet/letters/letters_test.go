package letters

import (
	"bytes"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/jet/streams"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
	"github.com/volley-inference/volley/internal/wire"
)

func TestALetterInPartsIsWholeOrHasNoPayload(t *testing.T) {
	js := natstest.Start(t)
	js.Covering("dead")
	for _, part := range [][4]string{{"in:1", "1/2", "0-2/4", "ab"}, {"in:2", "1/2", "0-2/4", "xy"}, {"in:1", "2/2", "2-4/4", "cd"}} {
		header := nats.Header{
			wire.HeaderFormat: {wire.Format}, wire.HeaderFailed: {wire.FailedMessage},
			jetstream.MsgIDHeader: {part[0] + ":" + part[1]},
			wire.HeaderSource:     {part[0]}, wire.HeaderPart: {part[1]}, wire.HeaderBytes: {part[2]},
		}
		_, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "dead", Header: header, Data: []byte(part[3])})
		testkit.Must(t, err)
	}
	got := map[string]string{}
	testkit.Must(t, Read(t.Context(), js, js.Covering("dead"), "dead", streams.From{}, func(letter *Letter) error {
		got[letter.Source()] = string(bytes.Join(letter.Payloads, nil))
		return nil
	}))
	testkit.Equal(t, "letters", got, map[string]string{"in:1": "abcd", "in:2": ""})
}
