//go:build real

package bench

import (
	"path/filepath"
	"testing"

	"github.com/volley-inference/volley/integration/rig"
)

func BenchmarkQuery(b *testing.B) {
	in, db := millionRows(b), rig.StartPostgres(b)
	rig.PythonIn(b, "drivers", "py/from_database.py", "load", in.file, db.URL)
	in.file = db.URL
	var peak float64
	worker := side{"worker", func() float64 {
		seconds, own := in.score(b, "env", "VOLLEY_QUERY=SELECT * FROM customers", rig.Binary)
		peak = max(peak, own)
		return float64(in.rows) / seconds
	}}
	all := takeTurns(b, "rows/s", worker,
		in.peer(b, "adbc", "drivers", "from_database.py"), in.peer(b, "psycopg", "drivers", "from_database.py"))
	all.ratio(b, "worker", "adbc")
	all.ratio(b, "worker", "psycopg")
	b.ReportMetric(peak, "peak-MB")
}

// BenchmarkBaseline has one of 50,000 rows.
func BenchmarkBaseline(b *testing.B) {
	sample := filepath.Join(b.TempDir(), "training.parquet")
	rig.PythonIn(b, "drivers", "py/from_database.py", "sample", millionRows(b).file, sample)
	for name, in := range map[string]input{
		"Parquet": floatsFile(b), "CSV": tableOf(b, "rows.csv", "trees300.json", million),
	} {
		b.Run(name, func(b *testing.B) {
			steady(b)
			with := in.side(b, "with", "env", "VOLLEY_BASELINE="+sample, rig.Binary)
			takeTurns(b, "rows/s", in.side(b, "without", "env", rig.Binary), with).ratio(b, "with", "without")
		})
	}
}
