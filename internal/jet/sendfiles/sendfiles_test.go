package sendfiles

import (
	"log/slog"
	"testing"

	"github.com/volley-inference/volley/internal/files/dataset"
	"github.com/volley-inference/volley/internal/format"
	"github.com/volley-inference/volley/internal/format/message"
	"github.com/volley-inference/volley/internal/jet/send"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

func sendAs(t *testing.T, as message.Format, name, content string) (payloads []string) {
	js, log := natstest.Start(t), slog.New(slog.DiscardHandler)
	sender, err := send.New(js, js.Covering("in"), "in", log)
	testkit.Must(t, err)
	defer sender.Close()
	sources, err := dataset.Find(t.Context(), []string{testkit.WriteFile(t, name, content)})
	testkit.Must(t, err)
	_, err = All(t.Context(), sender, sources, format.ReadOptions{Log: log}, Options{MaxRows: 2, Format: as})
	testkit.Must(t, err)
	for _, msg := range js.All("in") {
		payloads = append(payloads, string(msg.Data()))
	}
	return payloads
}

func TestJSONIsSentAsItWasWritten(t *testing.T) {
	got := sendAs(t, message.JSON, "in.jsonl", "{\"a\":1.10}\n{\"b\":2}\n{\"a\":null}\n")
	testkit.Equal(t, "messages", got, []string{"{\"a\":1.10}\n{\"b\":2}\n", "{\"a\":null}\n"})
}

func TestCellsAreSentAsText(t *testing.T) {
	got := sendAs(t, message.Arrow, "in.csv", "zip,x\n007,1\n010,2\n")
	testkit.Equal(t, "cells", testkit.ReadStream(t, []byte(got[0])).Cells["zip"], []string{"007", "010"})
}
