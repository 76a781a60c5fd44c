package publish

import (
	"testing"

	"github.com/nats-io/nats.go"
)

// The answers are those that nats-server 2.10 and 2.15 can give.
func TestOnlyASequenceSaysThatAMessageIsStored(t *testing.T) {
	refusal := func(codes string) string { return `{"error":{` + codes + `},"stream":"OUT","seq":0}` }
	for answer, want := range map[string]string{
		`{"stream":"OUT", "seq":7}`:                   "stored",
		`{"stream":"OUT","domain":"hub","seq":10}`:    "stored",
		`{"stream":"error","seq":7}`:                  "stored",
		`{"stream":"OUT", "seq":7,"duplicate": true}`: "stored",
		`{"stream":"OUT", "seq":0,"duplicate": true}`: "again",
		`{"stream":"OUT"}`:                            "again",
		``:                                            "again",
		`hello`:                                       "again",
		refusal(`"code":400,"err_code":10002`):        "again",
		refusal(`"code":503,"err_code":10023`):        "again",
		refusal(`"code":503,"err_code":10077`):        "again",
		refusal(`"code":409,"err_code":10158`):        "again",
		refusal(`"code":429,"err_code":10167`):        "again",
		refusal(`"code":503`):                         "again",
		refusal(`"code":400,"err_code":10054`):        "never",
		refusal(`"code":400,"err_code":10109`):        "never",
	} {
		got := "stored"
		if err := readAck(&nats.Msg{Data: []byte(answer)}); isPermanent(err) {
			got = "never"
		} else if err != nil {
			got = "again"
		}
		if got != want {
			t.Errorf("%s means %q, want %q", answer, got, want)
		}
	}
}
