package plan

import (
	"errors"
	"fmt"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/config/address"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/schema/pick"
)

// Store is one lookup.
type Store struct {
	// Address has the options that only its kind of store knows.
	Address address.Address
	// Key lists the columns that name an entry.
	Key []pick.Want
	// Prefix goes before the name of each stored column.
	Prefix string
	// NullIfMissing spares a row whose key is not there.
	NullIfMissing bool
	// Cache is how long an entry is used again, and MaxAge from when on it counts as missing. Zero is off.
	Cache, MaxAge time.Duration
}

func parseLookups(settings Settings) (stores []Store, err error) {
	for i, text := range settings.Lookups {
		store, err := parseLookup(text, settings.Columns)
		if err != nil {
			return nil, fmt.Errorf("%s number %d: %w", setting.Lookup, i+1, err)
		}
		stores = append(stores, store)
	}
	return stores, nil
}

func parseLookup(text string, columns arrowcodec.Config) (s Store, err error) {
	a, err := address.Parse(text)
	if err != nil {
		return s, err
	}
	s.Prefix = a.Take("prefix")
	s.Key, err = arrowcodec.Wants(columns, a.TakeKey())
	err = errors.Join(err,
		address.TakeParsed(a, "cache", parseAge, &s.Cache),
		address.TakeParsed(a, "max_age", parseAge, &s.MaxAge),
		address.TakeParsed(a, "missing", parseMissing, &s.NullIfMissing))
	s.Address = *a
	return s, err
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
