// Package stores has the list of those that a lookup can read.
package stores

import (
	"cmp"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/address"
	"github.com/volley-inference/volley/internal/config/database"
	"github.com/volley-inference/volley/internal/schema"
	"github.com/volley-inference/volley/internal/stage/lookup"
	"github.com/volley-inference/volley/internal/stage/lookup/kv"
	"github.com/volley-inference/volley/internal/stage/lookup/postgres"
	"github.com/volley-inference/volley/internal/wire"
	"github.com/volley-inference/volley/internal/wire/stored"
)

// Choose gives a lookup the store that its address names.
func Choose(c *lookup.Config, js jetstream.JetStream) (err error) {
	a := c.Address.Copy()
	switch a.Kind {
	case "kv":
		c.Name = "kv:" + a.Bucket()
		c.NewStore = func() lookup.Store { return kv.New(js, a.Bucket()) }
		c.AppendKeyValue = schema.AppendValue
		c.AppendFormerKeyValue = stored.AppendFormerKeyValue
	case "postgres", "postgresql":
		err = usePostgres(c, a)
	default:
		return errors.New("it does not start with kv: or postgres://")
	}
	if len(c.Key) == 0 {
		return errors.New("name the columns of the key, as in kv:users?key=user_id")
	}
	return cmp.Or(err, a.CheckAllTaken())
}

func usePostgres(c *lookup.Config, a *address.Address) (err error) {
	schemaName, table := a.TakeTable()
	store := postgres.Config{Table: database.Name(schemaName, table), Time: a.Take("time")}
	for _, key := range c.Key {
		store.Key = append(store.Key, key.Name)
	}
	if own := a.Take("table_key"); own != "" {
		store.Key = strings.Split(own, ",")
	}
	if c.MaxAge > 0 {
		store.Time = cmp.Or(store.Time, wire.SourceTimeColumn)
	}
	store.Connection, err = database.Parse(a.TakeRest())
	c.Name = "postgres:" + strings.Join(store.Table, ".")
	c.NewStore = func() lookup.Store { return postgres.New(store) }
	c.AppendKeyValue = postgres.AppendKeyValue
	switch {
	case table == "":
		return errors.New("name the table, as in postgres://HOST/DATABASE?table=users&key=user_id")
	case len(store.Key) != len(c.Key):
		return errors.New("table_key needs as many columns as key has")
	}
	return err
}
