package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/testkit"
	"github.com/volley-inference/volley/internal/testkit/doubler"
	"github.com/volley-inference/volley/internal/testkit/natstest"
)

// fillBucket takes keys and values in turn.
func fillBucket(t *testing.T, js natstest.Client, name string, pairs ...string) jetstream.KeyValue {
	bucket, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: name})
	testkit.Must(t, err)
	for i := 0; i < len(pairs); i += 2 {
		_, err := bucket.PutString(t.Context(), pairs[i], pairs[i+1])
		testkit.Must(t, err)
	}
	return bucket
}

func TestEachRowGetsWhatIsStoredUnderItsKey(t *testing.T) {
	t.Parallel()
	for _, isDirect := range []bool{true, false} {
		js := natstest.Start(t)
		bucket := fillBucket(t, js, "users", "1", `{"x":10,"secret":"s","tier":"gold"}`, "a=2E=3E", `{"x":"20"}`, "=", `{"x":25}`,
			"gone", `{"x":1}`, "text", "hello", "empty", "", "wrong", `{"x":[1]}`, "failed", `{"x":1,"_error":"it was bad"}`)
		testkit.Must(t, bucket.Delete(t.Context(), "gone"))
		settings := js.Covering("$KV.users.>").CachedInfo().Config
		settings.AllowDirect = isDirect
		_, err := js.UpdateStream(t.Context(), settings)
		testkit.Must(t, err)
		w := start(t, js, Config{Model: &doubler.Model{}, Lookups: []string{"kv:users?key=user"}})
		cases := [][2]string{
			{`{"user":1}`, `{"user":1,"y":20,"_error":null}`},
			{`{"user":"1","x":3}`, `{"user":"1","y":6,"_error":null}`},
			{`{"user":1,"x":null}`, `\"x\" has a null`},
			{`{"user":"a.>"}`, `"y":40`},
			{`{"user":""}`, `"y":50`},
			{`{"user":"*"}`, `lookup kv:users: key \"*\" is not there`},
			{`{"user":"gone"}`, `is not there`},
			{`{"user":"text"}`, `the value of the row's key is of no use: it is not one whole JSON object`},
			{`{"user":"empty"}`, `is of no use`},
			{`{"user":"wrong"}`, `column \"x\": \"[1]\" is a list`},
			{`{"user":"failed"}`, `it was bad`},
			{`{"user":null}`, `column \"user\", is null`},
			{`{"user":"` + strings.Repeat("k", 1025) + `"}`, `more than 1024 bytes`},
		}
		var all []string
		for _, c := range cases {
			sendTexts(js, c[0])
			all = append(all, c[0])
		}
		sendTexts(js, strings.Join(all, "\n"))
		results := js.All(out)
		together := strings.Split(string(results[len(cases)].Data()), "\n")
		for i, c := range cases {
			testkit.WantText(t, string(results[i].Data()), c[1])
			testkit.WantText(t, together[i], c[1])
		}
		testkit.Equal(t, "the dead letter has only the row's own keys", string(js.All(dead)[0].Data()), cases[2][0])
		testkit.Equal(t, "misses", w.status().Figures.Lookups[0].Misses, 8)
	}
}

func TestLookupsFollowEachOtherAndKeepOnlyWhatIsNamed(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	fillBucket(t, js, "users", "de.1", `{"shop":"s1","secret":1}`, "de.2", `{"shop":"s2"}`)
	fillBucket(t, js, "shops", "s1", `{"size":4}`)
	start(t, js, Config{
		Model:   &doubler.Model{},
		Lookups: []string{"kv:users?key=country,id", "kv:shops?key=shop&prefix=shop_&missing=null"},
		Columns: arrowcodec.Config{Features: []string{"shop_size"}, Fill: 0, Keep: []string{"*", "shop"}},
	})
	batch := func(ids string) arrow.Record {
		return testkit.Record(t, testkit.Col("id", arrow.PrimitiveTypes.Int8, ids), testkit.Col("country", arrow.BinaryTypes.String, `["de","de"]`))
	}
	js.Send(in, testkit.WriteStream(t, batch("[1,2]"), batch("[3,1]")))
	js.AwaitAcks("m")
	result := testkit.ReadStream(t, js.All(out)[0].Data())
	testkit.Equal(t, "columns", result.Names(), "id,country,shop,y,_error")
	result.Want(t, "y", "8|0|(null)|8")
	result.Want(t, "shop", "s1|s2|(null)|s1")
}

func TestABucketThatIsGoneIsAnOutage(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	fillBucket(t, js, "users")
	w := start(t, js, Config{Model: &doubler.Model{}, Lookups: []string{"kv:users?key=id"}})
	testkit.Must(t, js.DeleteKeyValue(t.Context(), "users"))
	js.Send(in, []byte(`{"id":1}`))
	testkit.Eventually(t, "the problem", func() bool { return strings.Contains(fmt.Sprint(w.status().Problem), "lookup kv:users is away") })
	testkit.Equal(t, "results and dead letters", js.Count(out)+js.Count(dead), 0)
}

func TestALookupThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	js := natstest.Start(t)
	for address, want := range map[string]string{
		"kv:users":                                 "name the columns of the key",
		"kv:users?key=id":                          "lookup kv:users: nats: bucket not found",
		"kv:users?key=id&cash=1s":                  `no option "cash" (did you mean "cache"?)`,
		"kv:users?key=id&max_age=1d":               `max_age: "1d" is not a time`,
		"kv:users?key=id&missing=skip":             "not null or fail",
		"redis://u:hunter2@h?key=id":               "does not start with kv: or postgres://",
		"postgres://u:hunter2@h/d?key=id":          "name the table",
		"postgres://u:hunter2@h:x/?key=id&table=t": "it is not an address",
	} {
		_, err := Check(t.Context(), Config{JetStream: js, Model: &doubler.Model{}, Lookups: []string{address}})
		testkit.WantError(t, err, want)
		testkit.Equal(t, "the password is shown", strings.Contains(err.Error(), "hunter"), false)
	}
}
