package stages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/address"
	"github.com/volley-inference/volley/internal/database"
	"github.com/volley-inference/volley/internal/lookup"
	"github.com/volley-inference/volley/internal/lookup/kv"
	"github.com/volley-inference/volley/internal/lookup/postgres"
	"github.com/volley-inference/volley/internal/setting"
	"github.com/volley-inference/volley/internal/wire"
)

// parseLookup has the list of stores.
func parseLookup(text string, js jetstream.JetStream) (c lookup.Config, err error) {
	a, err := address.Parse(text)
	if err != nil {
		return c, err
	}
	c.Key = a.TakeKey()
	c.Prefix = a.Take("prefix")
	optionErr := errors.Join(
		address.TakeParsed(a, "cache", parseAge, &c.Cache),
		address.TakeParsed(a, "max_age", parseAge, &c.MaxAge),
		address.TakeParsed(a, "missing", parseMissing, &c.NullIfMissing))
	switch a.Kind {
	case "kv":
		c.Name = "kv:" + a.Bucket()
		c.NewStore = func() lookup.Store { return newBucket(js, a.Bucket()) }
	case "postgres", "postgresql":
		err = usePostgres(&c, a)
	default:
		return c, errors.New("it does not start with kv: or postgres://")
	}
	if len(c.Key) == 0 {
		return c, errors.New("name the columns of the key, as in kv:users?key=user_id")
	}
	return c, cmp.Or(optionErr, err, a.CheckAllTaken())
}

func usePostgres(c *lookup.Config, a *address.Address) (err error) {
	schema, table := a.TakeTable()
	store := postgres.Config{Table: database.Name(schema, table), Key: c.Key, Time: a.Take("time")}
	if own := a.Take("table_key"); own != "" {
		store.Key = strings.Split(own, ",")
	}
	if c.MaxAge > 0 {
		store.Time = cmp.Or(store.Time, wire.SourceTimeColumn)
	}
	store.Connection, err = database.Parse(a.TakeRest())
	c.Name = "postgres:" + strings.Join(store.Table, ".")
	c.NewStore = func() lookup.Store { return postgres.New(store) }
	switch {
	case table == "":
		return errors.New("name the table, as in postgres://HOST/DATABASE?table=users&key=user_id")
	case len(store.Key) != len(c.Key):
		return errors.New("table_key needs as many columns as key has")
	}
	return err
}

func parseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	if err != nil || age < 0 {
		return 0, fmt.Errorf("%q is not a time like 30s or 24h", text)
	}
	return age, nil
}

func parseMissing(text string) (isNull bool, err error) {
	if text != "null" && text != "fail" {
		return false, fmt.Errorf("%q is not null or fail", text)
	}
	return text == "null", nil
}

func newBucket(js jetstream.JetStream, name string) lookup.Store {
	if js == nil {
		return noServer{}
	}
	return kv.New(js, name)
}

// noServer stands in for a bucket, so that a config can be checked before there is a broker.
type noServer struct{ lookup.Store }

func (noServer) Check(context.Context) ([]byte, error) {
	return nil, fmt.Errorf("a bucket needs a server; give %s", setting.NATS)
}

func (noServer) Close() {}
