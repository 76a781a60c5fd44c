package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
)

// ErrSeveralStreams marks an input of which a consumer can see only a part.
var ErrSeveralStreams = errors.New("a consumer reads only one stream")

// CheckOneStream refuses an input whose messages go to several streams.
func CheckOneStream(ctx context.Context, js jetstream.JetStream, input string) error {
	if !strings.ContainsAny(input, "*>") {
		return nil
	}
	var names []string
	list := js.StreamNames(ctx, jetstream.WithStreamListSubject(input))
	for name := range list.Name() {
		names = append(names, name)
	}
	if len(names) > 1 {
		return fmt.Errorf("%s %q covers the streams %s, and %w; run a pipeline for each, with a narrower input",
			setting.Input, input, errtext.List(names), ErrSeveralStreams)
	}
	return list.Err()
}

// CheckCreation refuses a route that lacks a stream which Ensure could not create.
// It asks about the account, which a worker need not be allowed to.
func CheckCreation(ctx context.Context, js jetstream.JetStream, route Route) error {
	subjects := []string{route.Input}
	for _, target := range route.targets() {
		subjects = append(subjects, target.subject)
	}
	var problems []error
	for _, subject := range subjects {
		if _, err := Find(ctx, js, subject); errors.Is(err, jetstream.ErrStreamNotFound) {
			problems = append(problems, errNeedsMaxBytes(subject))
		}
	}
	if len(problems) == 0 || !requiresMaxBytes(ctx, js) {
		return nil
	}
	return errors.Join(problems...)
}

func requiresMaxBytes(ctx context.Context, js jetstream.JetStream) bool {
	account, err := js.AccountInfo(ctx)
	if err != nil {
		return false
	}
	required := account.Limits.MaxBytesRequired
	for _, tier := range account.Tiers {
		required = required || tier.Limits.MaxBytesRequired
	}
	return required
}

// EnsureWhole is Ensure for a pattern, all of whose subjects the stream has to take.
func EnsureWhole(ctx context.Context, js jetstream.JetStream, pattern string, replicas int) (jetstream.Stream, error) {
	stream, err := Ensure(ctx, js, pattern, replicas)
	if err != nil {
		return nil, err
	}
	c := stream.CachedInfo().Config
	if !slices.ContainsFunc(c.Subjects, func(own string) bool { return covers(own, pattern) }) {
		return nil, fmt.Errorf("stream %s takes only some of the subjects %q; "+
			"run: nats stream edit %[1]s --subjects=%[2]q", c.Name, pattern)
	}
	return stream, nil
}

// hidesFrom holds if a stream stores some of the input under a subject outside it.
func hidesFrom(transform *jetstream.SubjectTransformConfig, input string) bool {
	if transform == nil || transform.Source != "" && !Overlap(transform.Source, input) {
		return false
	}
	return !covers(input, transform.Destination)
}

// covers reports whether the filter matches all that the pattern does.
func covers(filter, pattern string) bool {
	given := strings.Split(pattern, ".")
	wanted := strings.Split(filter, ".")
	for i, token := range wanted {
		switch {
		case i == len(given):
			return false
		case token == ">":
			return true
		case given[i] == ">", token != "*" && token != given[i]:
			return false
		}
	}
	return len(given) == len(wanted)
}
