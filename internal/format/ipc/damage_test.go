package ipc

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"pgregory.net/rapid"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
)

// exercise uses all of whatever the readers accept. Any panic fails the test.
func exercise(t testkit.Fataler, parser *Parser, payload []byte) {
	_, _ = readFile(payload)
	stream, err := parser.Parse(payload)
	if err != nil {
		return
	}
	rewritten := parse(t, AppendStream(nil, stream))
	if rewritten.Rows() != stream.Rows() {
		t.Fatalf("%d rows became %d", stream.Rows(), rewritten.Rows())
	}
	taken, err := stream.Take([]table.Range{{To: min(stream.Rows(), 64)}}, 1<<18)
	if err != nil {
		return
	}
	for _, batch := range parse(t, AppendStream(nil, taken)).Batches {
		for i := range batch.Rows {
			table.AppendJSONObject(nil, batch.Columns, i)
		}
	}
}

func damaged(random *rand.Rand, payload []byte) []byte {
	if random.IntN(10) == 0 {
		return payload[:random.IntN(len(payload))]
	}
	payload = bytes.Clone(payload)
	for range 1 + random.IntN(2) {
		at := random.IntN(len(payload))
		payload[at] = []byte{0, 0xff, payload[at] + 1, payload[at] - 8, byte(random.Uint32())}[random.IntN(5)]
	}
	return payload
}

func TestChangedBytesNeverPanic(t *testing.T) {
	parser := Parser{Limits: Limits{Rows: 1 << 16, Bytes: 1 << 20}}
	testkit.Property(t, func(t *rapid.T) {
		payload, _ := drawStream(t)
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 60 {
			exercise(t, &parser, damaged(random, payload))
		}
	})
}

func TestChangedBytesOfSampleFilesNeverPanic(t *testing.T) {
	parser := Parser{Limits: Limits{Rows: 1 << 16, Bytes: 1 << 20}}
	random := testkit.Random()
	for _, path := range testkit.DataFiles(t, "arrow-ordinary/*.arrow*", "arrow-public/arrow-testing/*/*.stream") {
		payload := testkit.ReadFile(t, path)
		for range 60 {
			exercise(t, &parser, damaged(random, payload))
		}
	}
}

func TestCutInsideAMessageIsAnError(t *testing.T) {
	payload := fromJSON(t, arrow.BinaryTypes.String, `["a", null, "ccc"]`, nil)
	_, _, afterSchema, _ := nextMessage(payload)
	for size := range len(payload) {
		_, err := (&Parser{Limits: testLimits}).Parse(payload[:size])
		betweenMessages := size == len(payload)-len(afterSchema) || size == len(payload)-prefixSize
		if (err == nil) != betweenMessages {
			t.Fatalf("cut at %d of %d: %v", size, len(payload), err)
		}
	}
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	valid := fromJSON(t, arrow.PrimitiveTypes.Int64, `[1, 2, 3]`, nil)
	for want, c := range map[string]struct {
		payload []byte
		limits  Limits
	}{
		"pyarrow.ipc.new_stream":     {[]byte(`{"id": 1, "x": 1.5}`), testLimits},
		"an Arrow file":              {append([]byte("ARROW1\x00\x00"), valid...), testLimits},
		"one stream in each message": {slices.Concat(valid, valid), testLimits},
		"empty":                      {nil, testLimits},
		"more than 2 rows":           {valid, Limits{Rows: 2, Bytes: 1 << 20}},
		"smaller batches":            {valid, Limits{Rows: 9, Bytes: 100}},
	} {
		_, err := (&Parser{Limits: c.limits}).Parse(c.payload)
		testkit.WantError(t, err, want)
	}
}

func TestDamagedSamplesAreRefused(t *testing.T) {
	// These are sound as Arrow: nothing in them shows that they were changed.
	sound := []string{"valid_base", "cut_after_schema", "value_bit_flipped", "string_bad_utf8"}
	for _, path := range testkit.DataFiles(t, "arrow-damaged/*.arrow*") {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		_, streamErr := (&Parser{Limits: testLimits}).Parse(testkit.ReadFile(t, path))
		_, fileErr := readFile(testkit.ReadFile(t, path))
		// A file's footer repeats each body's size, and that copy is never read.
		want := slices.Contains(sound, name)
		if (streamErr == nil) != want || (fileErr == nil) != (want || name == "file_block_body_8g") {
			t.Errorf("%s: as a message %v, as a file %v", name, streamErr, fileErr)
		}
	}
}

func FuzzParse(f *testing.F) {
	streams := rapid.Custom(func(t *rapid.T) []byte {
		payload, _ := drawStream(t)
		return payload
	})
	for seed := range 20 {
		f.Add(streams.Example(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		exercise(t, &Parser{Limits: Limits{Rows: 1 << 16, Bytes: 1 << 20}}, payload)
	})
}
