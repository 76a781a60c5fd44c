package lookup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema/pick"
	"github.com/volley-inference/volley/internal/table"
)

const (
	// The wait for a store is short, so that a silent one soon shows, and grows for one that is only slow.
	minPatience, maxPatience = 3 * time.Second, time.Minute
	// firstKeys bounds a fetch until the size of a value is known.
	firstKeys = 32
	// entryCost is the memory of an entry besides its value.
	entryCost = 96
)

var errTooLarge = errors.New("the stored values of its rows take over an eighth of")

// fetcher serves one batch of works at a time.
type fetcher struct {
	*Lookup
	store Store
	// isChecked is false until the store has answered, and after any failure.
	isChecked bool
	blank     []byte
	patience  time.Duration
	// keysAtOnce follows the size of the values.
	keysAtOnce int
	// picked and text are room to work in.
	picked pick.Picked
	text   []byte
	// joined has the schema that each gets with the added columns, so that like tables are bound only once.
	joined map[*table.Schema]*table.Schema
}

func (l *Lookup) newFetcher() *fetcher {
	return &fetcher{Lookup: l, store: l.config.NewStore(), patience: minPatience, keysAtOnce: firstKeys}
}

func (f *fetcher) serve(ctx context.Context) error {
	defer f.store.Close()
	idle := time.NewTicker(idleCheck)
	defer idle.Stop()
	var batch []request
	for {
		var err error
		select {
		case first := <-f.queue:
			batch = f.gather(append(batch[:0], first))
			err = f.resolve(ctx, batch)
			idle.Reset(idleCheck)
		case <-idle.C:
			f.isChecked = false
			err = f.persist(ctx, func() error { return f.try(ctx, f.check) })
		case <-ctx.Done():
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// gather takes the works that wait, up to about one fetch.
func (f *fetcher) gather(batch []request) []request {
	for rows := batch[0].work.Rows(); rows < f.keysAtOnce; {
		select {
		case next := <-f.queue:
			batch = append(batch, next)
			rows += max(1, next.work.Rows())
		default:
			return batch
		}
	}
	return batch
}

// resolve hands every work on, unless the store is given up on.
func (f *fetcher) resolve(ctx context.Context, batch []request) error {
	tables := make([]*table.Table, len(batch))
	for i, r := range batch {
		tables[i] = &r.work.Table
	}
	found, err := f.find(ctx, tables)
	switch {
	case errors.Is(err, errTooLarge) && len(batch) > 1:
		half := len(batch) / 2
		return errors.Join(f.resolve(ctx, batch[:half]), f.resolve(ctx, batch[half:]))
	case errors.Is(err, errTooLarge):
		batch[0].work.Reject(f.named(err))
		batch[0].done(batch[0].work)
		return nil
	case err != nil:
		return err
	}
	for i, r := range batch {
		r.work.Grow(f.join(r.work, found[i]))
		r.done(r.work)
	}
	return nil
}

func (f *fetcher) fetchAll(ctx context.Context, keys []string, entries []Entry) error {
	if len(keys) == 0 && !f.isChecked {
		// The store's columns are needed even so.
		return f.persist(ctx, func() error { return f.try(ctx, f.check) })
	}
	for bytes := 0; len(keys) > 0; {
		count := min(len(keys), f.keysAtOnce)
		fetch := func(ctx context.Context) error { return f.fetch(ctx, keys[:count], entries[:count]) }
		if err := f.persist(ctx, func() error { return f.try(ctx, fetch) }); err != nil {
			return err
		}
		size := count * entryCost
		for _, entry := range entries[:count] {
			size += len(entry.Value)
		}
		bytes += size
		if bytes > f.config.MaxBytes {
			return fmt.Errorf("%w %s; send fewer rows in each message, or raise that", errTooLarge, setting.Memory)
		}
		f.keysAtOnce = max(1, min(f.config.MaxBytes/16/(size/count), 4*f.keysAtOnce, maxKeys))
		keys = keys[count:]
		entries = entries[count:]
	}
	return nil
}

func (f *fetcher) fetch(ctx context.Context, keys []string, entries []Entry) error {
	if err := f.check(ctx); err != nil {
		return err
	}
	clear(entries)
	began := time.Now()
	if err := f.store.Fetch(ctx, keys, entries); err != nil {
		return err
	}
	f.meters.noteFetch(len(keys), time.Since(began))
	f.cache.put(keys, entries, began)
	return nil
}

func (f *fetcher) check(ctx context.Context) error {
	if f.isChecked {
		return nil
	}
	blank, err := f.store.Check(ctx)
	if err != nil {
		return err
	}
	f.isChecked = true
	f.blank = blank
	return nil
}

// try bounds one use of the store.
func (f *fetcher) try(ctx context.Context, use func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, f.patience)
	defer cancel()
	began := time.Now()
	err := use(bounded)
	if err == nil {
		// It falls slowly, as quick answers come between the slow ones.
		f.patience = min(max(4*time.Since(began), f.patience-f.patience/16, minPatience), maxPatience)
		return nil
	}
	f.isChecked = false
	if bounded.Err() != nil {
		err = fmt.Errorf("%w within %s", ErrAway, f.patience.Round(time.Second))
		f.patience = min(f.patience+f.patience/2, maxPatience)
	}
	return err
}
