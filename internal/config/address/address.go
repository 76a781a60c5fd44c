// Package address reads where a sink or a lookup is, as in kv:BUCKET?key=COL. Its errors
// never quote the text, which may hold a password.
package address

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/volley-inference/volley/internal/report/errtext"
)

// Address is KIND:PLACE?OPTIONS. Its options are taken one by one.
type Address struct {
	Kind, Place string
	options     url.Values
	known       []string
}

// Parse knows no kinds.
func Parse(text string) (*Address, error) {
	start, query, _ := strings.Cut(text, "?")
	kind, place, _ := strings.Cut(start, ":")
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, errors.New("write its options as ?NAME=VALUE&NAME=VALUE, and percent-encode special characters")
	}
	return &Address{Kind: kind, Place: place, options: options}, nil
}

// Take gives "" for an option that is not there.
func (a *Address) Take(name string) string {
	defer a.options.Del(name)
	a.known = append(a.known, name)
	return strings.Join(a.options[name], ",")
}

// TakeKey gives the columns of key=.
func (a *Address) TakeKey() []string {
	return strings.FieldsFunc(a.Take("key"), func(r rune) bool { return r == ',' })
}

// TakeTable reads table=NAME or table=SCHEMA.NAME.
func (a *Address) TakeTable() (schema, table string) {
	text := a.Take("table")
	if schema, table, found := strings.Cut(text, "."); found {
		return schema, table
	}
	return "", text
}

// TakeRest gives the address with the options that are left, for a driver to read.
func (a *Address) TakeRest() string {
	defer clear(a.options)
	return a.Kind + ":" + a.Place + "?" + strings.ReplaceAll(a.options.Encode(), "+", "%20")
}

// Bucket is the place of a kv: address.
func (a *Address) Bucket() string { return strings.TrimPrefix(a.Place, "//") }

// CheckAllTaken names an option that nothing has asked for.
func (a *Address) CheckAllTaken() error {
	if unknown := slices.Sorted(maps.Keys(a.options)); len(unknown) > 0 {
		return fmt.Errorf("%s has no option %s%s",
			a.Kind, errtext.Quote(unknown[0]), errtext.Nearest(unknown[0], a.known))
	}
	return nil
}

// TakeParsed leaves the target alone if the option is not there.
func TakeParsed[T any](a *Address, name string, parse func(string) (T, error), target *T) (err error) {
	if text := a.Take(name); text != "" {
		*target, err = parse(text)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// Copy has options of its own to take.
func (a Address) Copy() *Address {
	a.options = maps.Clone(a.options)
	a.known = slices.Clip(a.known)
	return &a
}

// ParseSize reads a number of bytes, with or without a unit.
func ParseSize(text string) (int, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < 1 || bytes > 1<<50 {
		return 0, fmt.Errorf("%q is not a size like 500kB, 64MiB or 2GiB", text)
	}
	return int(bytes), nil
}

// ParseDuration reads a time that is not negative.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a time like 500ms, 30s or 1h", text)
	}
	return d, nil
}
