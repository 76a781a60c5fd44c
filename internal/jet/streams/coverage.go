package streams

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/volley-inference/volley/internal/errtext"
	"github.com/volley-inference/volley/internal/setting"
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

// hidesFrom holds if a stream stores some of the input under a subject outside it.
func hidesFrom(transform *jetstream.SubjectTransformConfig, input string) bool {
	if transform == nil || transform.Source != "" && !Overlap(transform.Source, input) {
		return false
	}
	stored := strings.Split(transform.Destination, ".")
	wanted := strings.Split(input, ".")
	for i, token := range wanted {
		switch {
		case i == len(stored):
			return true
		case token == ">":
			return false
		case stored[i] == ">", token != "*" && token != stored[i]:
			return true
		}
	}
	return len(stored) > len(wanted)
}
