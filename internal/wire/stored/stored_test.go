package stored

import (
	"encoding/json"
	"testing"

	"github.com/volley-inference/volley/internal/testkit"
)

func TestOnlyALaterFormatIsRefused(t *testing.T) {
	testkit.Must(t, CheckFormat("the stream", ""))
	testkit.Must(t, CheckFormat("the stream", "1"))
	testkit.WantError(t, CheckFormat("the stream", "2"), "the stream")
}

func TestAJobThatReadsOtherwiseIsAnotherJob(t *testing.T) {
	job := JobSettings{Model: "model.json"}
	other := job
	other.Decimal = ","
	testkit.Equal(t, "the hashes are equal", job.Hash() == other.Hash(), false)
}

func TestTheListsOfAValueAreJSON(t *testing.T) {
	object := append(AppendLists([]byte(`{"a":1`), []string{`k"ey`}, []string{"x", "y"}), '}')
	var got map[string]any
	testkit.Must(t, json.Unmarshal(object, &got))
	testkit.Equal(t, "value", got, map[string]any{"a": 1.0, "_binary": []any{`k"ey`}, "_cells": []any{"x", "y"}})
}
