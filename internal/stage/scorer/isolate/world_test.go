package isolate

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/volley-inference/volley/batcher"
	"github.com/volley-inference/volley/model"
)

var (
	errBadRow  = errors.New("bad row")
	errBroken  = errors.New("broken")
	errTimeout = errors.New("timeout")
)

const (
	latency = 10 * time.Millisecond
	timeout = 3 * time.Second
)

type cache int

const (
	noCache cache = iota
	cachesCalls
	cachesRows
)

// world is an input, a worker's slots and a server, on simulated time. Rows are numbers.
type world struct {
	rows, batch, slots, replicas int
	// window is the most rows that are held, and arriveEvery the time between two rows.
	window      int
	arriveEvery time.Duration
	// bad rows fail their calls with these errors. errTimeout hangs.
	bad map[int]error

	cache cache
	// merges fails the calls that run beside one with a bad row.
	merges bool
	// restart, if set, is how long the server is away after each bad row.
	restart time.Duration
	// chance is the share of calls that fail for no reason.
	chance float64
	// An outage begins at this call, counted from 1.
	outageAt  int
	outageFor time.Duration
	outageErr error
	// isSilent spares the transcript.
	isSilent bool
	// fault, if set, may fail any call.
	fault func(call, replica int, rows []int) error

	random  *rand.Rand
	machine *Machine[string]
	now     time.Duration
	// taken rows have been given to the machine.
	taken, calls, answered int
	flights                []*flight
	outageEnds             time.Duration
	awayUntil              []time.Duration
	answeredCalls          map[uint64]bool
	answeredRows           map[int]bool
	probeFailed            bool
	probes                 []int
	fates                  map[int]string
	// blamedBesideUnseen are the good rows blamed while there were others to try.
	blamedBesideUnseen               []int
	longestGap, lastAnswer, lastFate time.Duration
	stopped                          error
	transcript                       strings.Builder
}

type flight struct {
	*Call[string]
	rows     []int
	ends     time.Duration
	err      error
	isCached bool
}

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// run goes on until every row has a fate, or the time is over.
func (w *world) run(seed uint64, limit time.Duration) {
	w.batch = cmp.Or(w.batch, w.rows)
	w.slots = cmp.Or(w.slots, 1)
	w.replicas = cmp.Or(w.replicas, 1)
	w.window = cmp.Or(w.window, max(32, (w.slots+2)*w.batch))
	w.random = rand.New(rand.NewPCG(seed, 1))
	w.machine = New[string](Config{Replicas: w.replicas, MayCache: true, Random: rand.New(rand.NewPCG(seed, 2))})
	w.awayUntil = make([]time.Duration, w.replicas)
	w.answeredCalls, w.answeredRows, w.fates = map[uint64]bool{}, map[int]bool{}, map[int]string{}

	for len(w.fates) < w.rows && w.now < limit && w.stopped == nil {
		if w.answered == w.rows-len(w.bad) && w.now > w.lastFate+3*longWait {
			// Bad rows may wait for ever, where nothing can tell them from an outage.
			return
		}
		next := w.startCalls()
		if w.arrived() < w.rows {
			next = min(next, time.Duration(w.arrived())*w.arriveEvery)
		}
		for _, f := range w.flights {
			next = min(next, f.ends)
		}
		w.now = next
		if i := slices.IndexFunc(w.flights, func(f *flight) bool { return f.ends == w.now }); i >= 0 {
			f := w.flights[i]
			w.flights = slices.Delete(w.flights, i, i+1)
			w.land(f)
		}
	}
}

func (w *world) arrived() int {
	if w.arriveEvery == 0 {
		return w.rows
	}
	return min(w.rows, 1+int(w.now/w.arriveEvery))
}

// held is the end of the rows that the worker has pulled, which it does a batch at a time.
func (w *world) held() int {
	return min(w.arrived(), max(w.taken, (len(w.fates)+w.machine.Singles())/w.batch*w.batch+w.window))
}

func (w *world) state() State {
	return State{Time: epoch.Add(w.now), Slots: w.slots, RowsWait: w.taken < w.held()}
}

const never = 1000 * time.Hour

// startCalls returns when the machine wants to be asked again.
func (w *world) startCalls() time.Duration {
	for len(w.flights) < w.slots {
		if w.machine.WantsBatch() {
			w.addBatch()
		}
		call, askAgain := w.machine.Next(w.state())
		switch {
		case call != nil:
			w.start(call)
		case w.machine.HasRoom() && w.addBatch():
		case askAgain.IsZero():
			return never
		default:
			return askAgain.Sub(epoch)
		}
	}
	return never
}

func (w *world) addBatch() bool {
	to := min(w.taken+w.batch, w.held())
	if to <= w.taken {
		return false
	}
	w.machine.Add([]batcher.Range[string]{{From: w.taken, To: to}})
	w.taken = to
	return true
}

func list(batch []batcher.Range[string]) (rows []int) {
	for _, r := range batch {
		for row := r.From; row < r.To; row++ {
			rows = append(rows, row)
		}
	}
	return rows
}

func (w *world) rowsFor(call *Call[string]) (rows []int) {
	switch call.Kind {
	case Sample:
		if waiting := w.arrived() - w.held(); waiting > 0 {
			distance := w.random.IntN(min(waiting, 1<<w.random.IntN(12)))
			return []int{w.arrived() - 1 - distance}
		}
		return nil
	case Probe:
		most := min(w.batch, 4)
		if call.MustBeNew {
			most = w.batch
		}
		for len(rows) < most && (rows == nil || w.answeredCalls[keyOf(rows)]) {
			rows = append(rows, w.probes[w.random.IntN(len(w.probes))])
		}
		return rows
	}
	return list(call.Rows)
}

func (w *world) start(call *Call[string]) {
	f := &flight{Call: call, rows: w.rowsFor(call), ends: w.now + latency/2 + time.Duration(w.random.Int64N(int64(latency)))}
	if f.rows == nil {
		f.err, f.ends = ErrNoSample, w.now+time.Millisecond
	} else {
		w.calls++
		f.err = w.serve(f)
	}
	if errors.Is(f.err, errTimeout) {
		f.ends = w.now + timeout
	}
	w.flights = append(w.flights, f)
}

// serve decides a call's outcome, and what it does to the others in flight.
func (w *world) serve(f *flight) error {
	if w.calls == w.outageAt {
		w.outageEnds = w.now + w.outageFor
	}
	if w.now < w.awayUntil[f.Replica] {
		return model.ErrUnavailable
	}
	isNew := func(row int) bool { return !w.answeredRows[row] }
	f.isCached = w.cache == cachesCalls && w.answeredCalls[keyOf(f.rows)] ||
		w.cache == cachesRows && !slices.ContainsFunc(f.rows, isNew)
	switch {
	case f.isCached:
		return nil
	case w.now < w.outageEnds:
		return cmp.Or(w.outageErr, errBroken)
	case w.random.Float64() < w.chance:
		return errBroken
	}
	if w.fault != nil {
		if err := w.fault(w.calls, f.Replica, f.rows); err != nil {
			return err
		}
	}

	err := w.badAmong(f.rows)
	if err != nil && w.restart > 0 {
		w.awayUntil[f.Replica] = w.now + w.restart
	}
	own := err
	for _, other := range w.flights {
		if other.Replica != f.Replica || other.rows == nil || other.isCached {
			continue
		}
		if w.merges || w.restart > 0 {
			other.err = cmp.Or(other.err, own)
		}
		if w.merges {
			err = cmp.Or(err, w.badAmong(other.rows))
		}
	}
	return err
}

func (w *world) badAmong(rows []int) (err error) {
	for _, row := range rows {
		err = cmp.Or(err, w.bad[row])
	}
	return err
}

func (w *world) land(f *flight) {
	key := keyOf(f.rows)
	outcome := Outcome{Err: f.err, Hung: errors.Is(f.err, errTimeout)}
	outcome.Repeated = f.err == nil && w.answeredCalls[key]
	if f.err == nil {
		w.answeredCalls[key] = true
		w.noteAnswers(f)
	}
	if f.Kind == Probe {
		w.probeFailed = f.err != nil
	}
	verdict := w.machine.Report(f.Call, outcome, w.state())
	w.stopped = verdict.Stop
	if !w.isSilent {
		w.write(f, verdict)
	}
	for _, blame := range verdict.Blamed {
		row := blame.Row.From
		w.settle(row, "blamed")
		if w.bad[row] == nil && w.hasUnseenRow() {
			w.blamedBesideUnseen = append(w.blamedBesideUnseen, row)
		}
	}
}

func (w *world) hasUnseenRow() bool { return w.taken < w.arrived() }

func (w *world) noteAnswers(f *flight) {
	if f.Kind != Probe && w.probeFailed {
		w.probes, w.probeFailed = nil, false
	}
	if f.Kind != Probe {
		w.probes = append(w.probes[max(0, len(w.probes)-3):], f.rows[0])
	}
	for _, row := range f.rows {
		w.answeredRows[row] = true
		if f.Kind == Score {
			w.settle(row, "answered")
			w.answered++
		}
	}
	if f.Kind == Score {
		w.longestGap = max(w.longestGap, w.now-w.lastAnswer)
		w.lastAnswer = w.now
	}
}

func (w *world) settle(row int, fate string) {
	if w.fates[row] != "" {
		panic(fmt.Sprintf("row %d was %s, and is now %s:\n%s", row, w.fates[row], fate, &w.transcript))
	}
	w.fates[row] = fate
	w.lastFate = w.now
}

func (w *world) write(f *flight, verdict Verdict[string]) {
	line := func(format string, args ...any) { fmt.Fprintf(&w.transcript, format+"\n", args...) }
	notes := ""
	if f.Alone {
		notes += " alone"
	}
	if w.replicas > 1 {
		notes += fmt.Sprint(" at ", f.Replica)
	}
	result := "ok"
	if f.isCached {
		result = "ok, cached"
	}
	if f.err != nil {
		result = f.err.Error()
	}
	line("%6.2fs %s %v%s -> %s", w.now.Seconds(), [...]string{"call", "sample", "probe"}[f.Kind], f.rows, notes, result)
	for _, blame := range verdict.Blamed {
		line("        blame %d: %v", blame.Row.From, blame.Err)
	}
	if verdict.TooLarge != nil {
		line("        too large: %v", list(verdict.TooLarge))
	}
	if verdict.Stop != nil {
		line("        stop: %v", verdict.Stop)
	}
}

// goodRows lists those with this fate. An empty fate is none yet.
func (w *world) goodRows(fate string) (rows []int) {
	for row := range w.rows {
		if w.bad[row] == nil && w.fates[row] == fate {
			rows = append(rows, row)
		}
	}
	return rows
}

func poison(err error, rows ...int) map[int]error {
	bad := map[int]error{}
	for _, row := range rows {
		bad[row] = err
	}
	return bad
}

func keyOf(rows []int) (key uint64) {
	for _, row := range rows {
		key = key*1_000_003 + uint64(row) + 1
	}
	return key
}
