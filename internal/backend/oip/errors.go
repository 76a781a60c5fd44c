package oip

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

// refusal is a server's error, over any transport. Codes alone mislead, so it is
// sorted by its text too.
type refusal struct {
	code codes.Code
	text string
}

func (r *refusal) Error() string { return r.brief() }

const maxErrorText = 600

// brief keeps the end of a Python traceback, which names the exception.
func (r *refusal) brief() string {
	text := strings.TrimSpace(r.text)
	if strings.Contains(text, "Traceback (most recent call last)") {
		lines := strings.Split(text, "\n")
		last := len(lines) - 1
		for last > 0 && !exceptionLine.MatchString(lines[last]) {
			last--
		}
		text = strings.Join(lines[last:], " ")
	}
	// Triton adds the Python stack after the message.
	text, _, _ = strings.Cut(text, "\n\nAt:\n")
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[:min(len(text), maxErrorText)], "?")
}

var statusCodes = map[int]codes.Code{
	http.StatusBadRequest:            codes.InvalidArgument,
	http.StatusUnauthorized:          codes.Unauthenticated,
	http.StatusForbidden:             codes.PermissionDenied,
	http.StatusNotFound:              codes.NotFound,
	http.StatusMethodNotAllowed:      codes.Unimplemented,
	http.StatusNotImplemented:        codes.Unimplemented,
	http.StatusRequestTimeout:        codes.Unavailable,
	http.StatusTooManyRequests:       codes.Unavailable,
	http.StatusServiceUnavailable:    codes.Unavailable,
	http.StatusRequestEntityTooLarge: codes.OutOfRange,
}

func httpRefusal(status int, text string) *refusal {
	code, known := statusCodes[status]
	if status/100 == 3 {
		code = codes.Unimplemented
	} else if !known {
		code = codes.Internal
	}
	return &refusal{code, fmt.Sprintf("HTTP %d: %s", status, text)}
}

var (
	exceptionLine = regexp.MustCompile(`^[\w.]+(Error|Exception|Warning)?(: |$)`)

	tooLarge = anyOf(
		`batch-size must be <=`,
		`exceeds the maximum allowed`,
		`larger than max`,
		`^HTTP 413`,
		`ailed to allocate`,
		`Failed to increase the shared memory`,
		`out of memory`,
	)
	// brokenCall is what gRPC and proxies say of a server that died with the call in hand.
	brokenCall = anyOf(
		`error reading from server`,
		`transport is closing`,
		`[Ss]ocket closed`,
		`connection termination`,
		`RST_STREAM`,
	)
	away = anyOf(
		`is not found`,
		`has no available versions`,
		`is not at ready state`,
		`Server not ready`,
		`stopped accepting`,
		`Exceeds maximum queue size`,
		`Request timeout expired`,
		`is not ready yet`,
		`incomplete string length indicator`,
		`must specify the START flag`,
	)
	wrongRequest = anyOf(
		`unexpected shape for input`,
		`data-type is '`,
		`unexpected inference (input|output)`,
		`byte size mismatch`,
		`missing required input`,
		`inputs but got \d+ inputs for model`,
		`only supports .* as outputs`,
		`only supports a single input tensor`,
	)
	// badReply is MLServer failing to encode what the model returned.
	badReply = anyOf(
		`ufunc 'isnan' not supported`,
		`required argument is not a (float|an integer)`,
		`must be real number, not NoneType`,
		`in (_to_response_output|encode_response|encode_output)\n`,
	)

	errNotFound = errors.New("not found")
)

// classify leaves unmarked what one of the rows may have caused.
func (r *refusal) classify() error {
	mark := func(class error, advice string) error { return fmt.Errorf("%w: %s%s", class, r.brief(), advice) }
	// A stream's errors have no code. A model's own exception never has these.
	isServers := r.code != codes.Internal && !strings.Contains(r.text, "Failed to process the request")
	switch {
	case r.code == codes.Unavailable && remote.IsTLSFault(r.text):
		return mark(model.ErrMisconfigured, fmt.Sprintf("; check the scheme, %s and %s",
			setting.ModelCA, setting.ModelCert))
	case r.code == codes.Unauthenticated,
		r.code == codes.PermissionDenied,
		r.code == codes.Unavailable && strings.Contains(r.text, "restricted"):
		return mark(model.ErrMisconfigured, fmt.Sprintf(`; give the server's credentials with %s "Name: value"`,
			setting.Header))
	case r.code == codes.Unimplemented:
		return mark(model.ErrMisconfigured, fmt.Sprintf("; check the scheme, port and path in %s", setting.Model))
	case tooLarge.MatchString(r.text):
		return mark(model.ErrTooLarge, "")
	case brokenCall.MatchString(r.text) && !strings.Contains(r.text, "connection error"):
		return errors.New("the connection broke during the call: " + r.brief())
	case r.code == codes.NotFound:
		return fmt.Errorf("%w: %w: %s", model.ErrUnavailable, errNotFound, r.brief())
	case r.code == codes.Unavailable || r.code == codes.ResourceExhausted || isServers && away.MatchString(r.text):
		return mark(model.ErrUnavailable, "")
	case isServers && wrongRequest.MatchString(r.text) && !strings.Contains(r.text, "in ensemble"):
		return mark(model.ErrMisconfigured,
			fmt.Sprintf("; if the model has changed, restart the worker, and else check %s, %s and %s",
				setting.Outputs, setting.ContentType, setting.ModelConfig))
	case badReply.MatchString(r.text):
		return errors.New("the fault is in the model's reply, not in the row: MLServer could not encode it, " +
			"as happens with None in a text or list column, " +
			"and over gRPC with NaN; have the model return JSON text there, or use REST for NaN: " + r.brief())
	}
	return errors.New(r.brief())
}

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }
