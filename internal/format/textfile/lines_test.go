package textfile

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/volley-inference/volley/internal/testkit"
)

func all(t *testing.T, lines *Lines) (got []string) {
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return got
		}
		testkit.Must(t, err)
		got = append(got, strings.TrimSpace(string(line)))
	}
}

func TestEveryEndOfALineCountsOnceHoweverTheTextArrives(t *testing.T) {
	lines := NewLines(iotest.OneByteReader(strings.NewReader("a\r\nb\rc\nd")))
	testkit.Equal(t, "lines", all(t, lines), []string{"a", "b", "c", "d"})
}

func TestTheItemsOfAnArrayAreReadAsLines(t *testing.T) {
	items := NewItems(strings.NewReader(`[{"a": "],"}, [1, 2],` + "\n" + `3]`))
	got := slices.DeleteFunc(all(t, items), func(item string) bool { return item == "" })
	testkit.Equal(t, "items", got, []string{`{"a": "],"}`, "[1, 2]", "3"})
}

func TestAByteOrderMarkBeatsTheNamedEncoding(t *testing.T) {
	for _, content := range []string{"\xe9", "\xef\xbb\xbf\xc3\xa9", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		text, err := Decode(bufio.NewReader(strings.NewReader(content)), "windows-1252")
		testkit.Must(t, err)
		got, err := io.ReadAll(text)
		testkit.Must(t, err)
		testkit.Equal(t, "text", string(got), "é")
	}
}
