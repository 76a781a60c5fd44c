package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const minPatience, maxPatience = 15 * time.Second, 5 * time.Minute

var errSilent = errors.New("the database did not answer")

// patience bounds the wait for the database. It is short, so that a connection that has
// gone silent is soon replaced, and grows for a database that is only slow.
type patience struct{ limit time.Duration }

func (p *patience) bound(ctx context.Context, work func(context.Context) error) error {
	limit := max(p.limit, minPatience)
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began := time.Now()
	err := work(bounded)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		p.limit = min(2*limit, maxPatience)
		return fmt.Errorf("%w within %s", errSilent, limit)
	}
	// It falls slowly, as quick statements come between the slow ones.
	p.limit = min(max(4*time.Since(began), limit-limit/16), maxPatience)
	return err
}
