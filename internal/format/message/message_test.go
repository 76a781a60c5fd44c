package message

import (
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
)

func TestArrowsMarkerBeatsTheHeaderAndTheHeaderTheFirstByte(t *testing.T) {
	labelled := func(as string) map[string][]string { return map[string][]string{"content-type": {as}} }
	testkit.Equal(t, "formats", []Format{
		FormatOf(labelled("application/json"), doubler.Message(t, 0, 1)),
		FormatOf(labelled("application/cloudevents+json; charset=utf-8"), []byte("?")),
		FormatOf(labelled("text/plain"), []byte(` {"x": 1}`)),
		FormatOf(nil, []byte("?")),
	}, []Format{Arrow, JSON, JSON, Arrow})
}

func TestCopiedRowsKeepTheirFormAndText(t *testing.T) {
	for payload, want := range map[string]string{
		`[{"x": 1}, {"x": 1.10}, {"y": 3}]`:       `[{"x": 1.10}]`,
		"{\"x\": 1}\n{\"x\": 1.10}\n{\"y\": 3}\n": "{\"x\": 1.10}\n",
	} {
		got, err := CopyRows([]byte(payload), []table.Range{{From: 1, To: 2}})
		testkit.Must(t, err)
		testkit.Equal(t, "copy", string(got), want)
	}
}

func TestASplitMessageHasEachRowOnce(t *testing.T) {
	var ids []string
	testkit.Must(t, Split(doubler.Message(t, 0, 500), 2000, func(rows table.Range, data []byte) {
		testkit.Equal(t, "it fits, and follows the last", len(data) <= 2000 && rows.From == len(ids), true)
		ids = append(ids, testkit.ReadStream(t, data).Cells["id"]...)
	}))
	testkit.Equal(t, "ids", ids, testkit.ReadStream(t, doubler.Message(t, 0, 500)).Cells["id"])
}

func TestBytesAreNotTurnedIntoText(t *testing.T) {
	_, err := Convert(testkit.Stream(t, testkit.Col("image", arrow.BinaryTypes.Binary, `["AAE="]`)), JSON)
	testkit.WantError(t, err, `"image"`)
}
