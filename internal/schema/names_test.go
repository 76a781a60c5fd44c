package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

// keysOf takes paths whose parents come first.
func keysOf(paths ...string) (keys Keys) {
	for _, path := range paths {
		parent, name := Top, path
		if dot := strings.LastIndex(path, "."); dot >= 0 {
			parent, name = slices.Index(paths, path[:dot]), path[dot+1:]
		}
		keys = keys.With(name, parent)
	}
	return keys
}

func TestFeaturesAreFoundByOneRule(t *testing.T) {
	for _, c := range []struct{ keys, features, want string }{
		{"amount age", "age amount", "age amount"},
		{"Amount age", "amount age", "Amount age"},
		{"AMOUNT amount", "amount", "amount"},
		{"AMOUNT Amount", "amount", "error"},
		{"A", "a A", "none A"},
		{"data data.amount data.age", "amount age", "data.amount data.age"},
		{"amount refund refund.amount", "amount", "amount"},
		{"age refund refund.amount", "amount age", "error age"},
		{"age refund refund.amount", "refund.amount age", "refund.amount age"},
		{"a a.x b b.x", "x", "error"},
		{"input", "input__0", "input"},
	} {
		keys := keysOf(strings.Fields(c.keys)...)
		var got []string
		for _, match := range keys.FindFeatures(strings.Fields(c.features)) {
			switch {
			case match.Err != nil:
				got = append(got, "error")
			case match.At < 0:
				got = append(got, "none")
			default:
				got = append(got, keys[match.At].Path)
			}
		}
		testkit.Equal(t, c.features+" among "+c.keys, strings.Join(got, " "), c.want)
	}
}

func TestAKeptNameGoesOnlyByItsPath(t *testing.T) {
	matches := keysOf("card", "card.id").Find([]string{"id", "Card.ID"})
	testkit.Equal(t, "places", []int{matches[0].At, matches[1].At}, []int{-1, 1})
}

func TestLookAlikes(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"amount", "amuont"}: true, {"item_count", "Item Count"}: true,
		{"f1", "f2"}: false, {"sensor_10", "sensor_11"}: false, {"age", "city"}: false,
	} {
		testkit.Equal(t, fmt.Sprint(pair), LooksLike(pair[0], pair[1]), want)
	}
}
