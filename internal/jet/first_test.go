package jet

import (
	"testing"

	"github.com/volley-inference/volley/internal/table"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

func TestAPartOfAReplayKeepsTheNumbersOfItsRows(t *testing.T) {
	first, err := ParseFirst("1700000000000000005:42:3-5:9-12")
	testkit.Must(t, err)
	testkit.Equal(t, "numbers", first.Numbers(5), []int{3, 4, 9, 10, 11})
	testkit.Equal(t, "a part", first.Part(table.Range{From: 1, To: 4}).String(), "1700000000000000005:42:4-5:9-11")
	testkit.WantError(t, first.Check(6), "Volley-First")
	for _, wrong := range []string{"x", "1", "1:0", "1:2:3", "1:2:5-4", "1:2:-1-4"} {
		_, err := ParseFirst(wrong)
		testkit.WantError(t, err, "Volley-First")
	}
}

func TestALetterOfTheLastReleaseHasItsPlaceInItsID(t *testing.T) {
	for end, want := range map[string]string{"m": "36:7", "m:b0-5/9": "36:7", "d:2-4": "36:7:2-4", "s:2-4:0-1": "36:7:2-4"} {
		testkit.Equal(t, end, stored.FirstOfLetter("m:0:IN:7:10:"+end, "IN:7"), want)
	}
	scattered, err := ParseFirst(stored.FirstOfLetter("m:0:IN:7:10:d:9f3a", "IN:7"))
	testkit.Must(t, err)
	testkit.Equal(t, "they come after all other rows", scattered.Numbers(1)[0] >= wire.MaxRows, true)
}
