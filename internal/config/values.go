package config

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/volley-inference/volley/internal/config/address"
)

type (
	// names is a list that one text can hold, with commas between its items.
	names []string
	// size is a number of bytes.
	size int
	// automatic is a count, or 0 for "auto".
	automatic int
	// probability is above 0, which stands for the default.
	probability float64
	// positive is any such number.
	positive float64
	// share is from 0 to 1, and is written as a percentage.
	share float64
	// delay is a duration whose zero does not mean the default.
	delay time.Duration
	// params are KEY=VALUE, where the value may hold commas.
	params []string
	// rate is for a minute.
	rate     struct{ requests, tokens *int }
	chunking struct{ tokens, overlap *int }
	choice   struct {
		value   *string
		allowed []string
	}
)

// isList reports whether the setting takes several values.
func (s setting) isList() bool {
	switch s.target.(type) {
	case *names, *params, rate, chunking, *[]string, *[]int, *map[string]string:
		return true
	}
	return false
}

// set takes each time that a flag was given, or a variable, or a YAML scalar.
func (s setting) set(texts []string) error {
	switch s.target.(type) {
	case *names, rate, chunking, *map[string]string:
	default:
		return s.setItems(texts)
	}
	items := []string{}
	for _, text := range texts {
		reader := csv.NewReader(strings.NewReader(text))
		reader.TrimLeadingSpace = true
		records, err := reader.ReadAll()
		if err != nil {
			return errors.New("put commas between the names, and double quotes around one that holds a comma")
		}
		items = append(items, slices.DeleteFunc(slices.Concat(records...), func(item string) bool {
			return item == ""
		})...)
	}
	return s.setItems(items)
}

func (s setting) setItems(items []string) error {
	if err := s.checkForSecrets(items); err != nil {
		return err
	}
	switch target := s.target.(type) {
	case *names:
		*target = items
	case *[]string:
		*target = items
	case *params:
		*target = items
	case rate:
		return target.set(items)
	case chunking:
		return target.set(items)
	case *[]int:
		for _, item := range items {
			count, err := parseCount(item)
			*target = append(*target, count)
			if err != nil {
				return err
			}
		}
	case *map[string]string:
		*target = map[string]string{}
		for _, item := range items {
			from, to, _ := strings.Cut(item, "=")
			(*target)[from] = to
			if from == "" || to == "" {
				return fmt.Errorf("%q is not %s", item, s.placeholder)
			}
		}
	default:
		return s.setOne(items[len(items)-1])
	}
	return nil
}

func (s setting) setOne(text string) (err error) {
	switch target := s.target.(type) {
	case *string:
		*target = text
	case **string:
		*target = &text
	case **bool:
		*target = new(bool)
		s.target = *target
		return s.setOne(text)
	case *any:
		*target = text
	case choice:
		*target.value = strings.ToLower(text)
		if !slices.Contains(target.allowed, *target.value) {
			return fmt.Errorf("%q is not one of %s", text, strings.Join(target.allowed, ", "))
		}
	case *bool:
		*target, err = strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q is not true or false", text)
		}
	case *int:
		*target, err = parseCount(text)
	case *automatic:
		*target = 0
		if text != "auto" {
			*(*int)(target), err = parseCount(text)
		}
	case *probability:
		*(*float64)(target), err = strconv.ParseFloat(text, 64)
		if err != nil || !(*target > 0 && *target <= 1) {
			return fmt.Errorf("%q is not a number above 0 and up to 1, such as 0.8", text)
		}
	case *positive:
		*(*float64)(target), err = strconv.ParseFloat(text, 64)
		if err != nil || !(*target > 0) {
			return fmt.Errorf("%q is not a number above 0, such as 0.25", text)
		}
	case *share:
		*(*float64)(target), err = parseShare(text)
	case *size:
		*(*int)(target), err = address.ParseSize(text)
	case *time.Duration:
		*target, err = address.ParseDuration(text)
	case *delay:
		var d time.Duration
		d, err = address.ParseDuration(text)
		*target = delay(max(d, 1))
	}
	return err
}

// set takes a bare number for requests.
func (r rate) set(items []string) error {
	*r.requests = 0
	*r.tokens = 0
	for _, item := range items {
		target := r.requests
		digits, isTokens := strings.CutSuffix(strings.ToLower(item), "tpm")
		if isTokens {
			target = r.tokens
		}
		count, err := parseCount(strings.TrimSpace(strings.TrimSuffix(digits, "rpm")))
		if err != nil {
			return fmt.Errorf("%q is not a count of requests or tokens a minute, such as 500rpm or 200000tpm", item)
		}
		if *target != 0 {
			return errors.New("give requests and tokens once each, with no commas in a number, as in 500rpm,200000tpm")
		}
		*target = count
	}
	return nil
}

func (c chunking) set(items []string) (err error) {
	if len(items) == 0 || len(items) > 2 {
		return errors.New("give the tokens of a chunk, and then perhaps those that the next repeats, as in 256,32")
	}
	*c.overlap = 0
	*c.tokens, err = parseCount(items[0])
	if err == nil && len(items) == 2 && items[1] != "0" {
		*c.overlap, err = parseCount(items[1])
	}
	return err
}

func parseCount(text string) (int, error) {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > 1<<30 {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d", text, 1<<30)
	}
	return count, nil
}

// parseShare takes a bare number only where it cannot be meant as a percentage.
func parseShare(text string) (float64, error) {
	digits, isPercent := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if isPercent {
		value /= 100
	}
	if err != nil || !(value > 0 && value <= 1) || value == 1 && !isPercent {
		return 0, fmt.Errorf("%q is not a share above 0 and up to 100%%, such as 5%% or 0.05", text)
	}
	return value, nil
}

// shown is the value as help prints it, or "" for one that is unset.
func (s setting) shown() string {
	switch target := s.target.(type) {
	case *string:
		return *target
	case choice:
		return *target.value
	case *automatic:
		return "auto"
	case *delay:
		return time.Duration(*target).String()
	case *time.Duration:
		if *target > 0 {
			return target.String()
		}
	case *size:
		if *target > 0 {
			return fmt.Sprintf("%dMiB", *target>>20)
		}
	}
	return ""
}

func (s setting) description() string {
	if c, ok := s.target.(choice); ok {
		return s.help + ": " + strings.Join(c.allowed, ", ")
	}
	return s.help
}
