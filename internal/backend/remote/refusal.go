package remote

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

const (
	maxReason = 600
	// statusOverloaded is not standard, but some hosted models give it.
	statusOverloaded = 529
)

var (
	// Both come with the status of a rate limit, and no wait ends them.
	quotaUsedUp     = regexp.MustCompile(`insufficient_quota|billing_hard_limit_reached|budget_exceeded`)
	requestTooLarge = regexp.MustCompile(`(?i)request too large`)
	// throttle is how Alibaba and its like tell theirs from a spent quota, whose code they give it.
	throttle = regexp.MustCompile(`(?i)(token|rate).limit|throttl|allocated quota`)
)

// Refusal is a status that one of the rows may have caused.
type Refusal struct {
	Status int
	// Body is as it came, and is not for messages.
	Body   []byte
	reason string
}

func (r *Refusal) Error() string { return r.reason }

func isAway(status int) bool {
	return slices.Contains([]int{
		http.StatusRequestTimeout, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
		statusOverloaded,
	}, status)
}

// Refusal marks an error status as package model asks.
func (e *Endpoint) Refusal(r Response) error {
	reason := e.reasonIn(r)
	mark := func(class error, advice string) error { return fmt.Errorf("%w: %s%s", class, reason, advice) }
	after, asksToWait := retryAfter(r.Header)
	isThrottle := r.Status == http.StatusTooManyRequests && (asksToWait || throttle.Match(r.Body))
	switch status := r.Status; {
	case status == http.StatusPaymentRequired, status/100 == 4 && quotaUsedUp.Match(r.Body) && !isThrottle:
		return mark(model.ErrMisconfigured, "; the account's quota is used up")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return mark(model.ErrMisconfigured, e.adviceOnKey())
	case status == http.StatusRequestEntityTooLarge,
		status == http.StatusTooManyRequests && requestTooLarge.Match(r.Body):
		return mark(model.ErrTooLarge, "")
	case status == http.StatusTooManyRequests, isAway(status) && asksToWait:
		return &model.WaitError{After: after, Reason: reason}
	case isAway(status), status == http.StatusNotFound && e.HasAnswered():
		return mark(model.ErrUnavailable, "")
	case status/100 == 3, status == http.StatusNotFound, status == http.StatusMethodNotAllowed,
		status == http.StatusNotImplemented:
		return mark(model.ErrMisconfigured, fmt.Sprintf("; check the address in %s", setting.Model))
	}
	return &Refusal{Status: r.Status, Body: r.Body, reason: reason}
}

func (e *Endpoint) adviceOnKey() string {
	if e.takesAPIKey {
		return fmt.Sprintf("; check the key in %s or %s", setting.APIKey, setting.Header)
	}
	return fmt.Sprintf(`; give the server's credentials with %s "Name: value"`, setting.Header)
}

// reasonIn knows where OpenAI, MLflow, FastAPI and their like put it.
func (e *Endpoint) reasonIn(r Response) string {
	text := string(r.Body)
	for _, path := range []string{"error.message", "error", "message", "detail"} {
		if found := gjson.GetBytes(r.Body, path); found.Type == gjson.String {
			text = found.Str
			break
		}
	}
	text = strings.Join(strings.Fields(Scrub(text, e.client.header)), " ")
	text = strings.ToValidUTF8(text[:min(len(text), maxReason)], "?")
	return fmt.Sprintf("HTTP %d: %s", r.Status, cmp.Or(text, http.StatusText(r.Status)))
}

// retryAfter reads seconds or a date, or the milliseconds that OpenAI and Azure send beside them.
func retryAfter(header http.Header) (after time.Duration, found bool) {
	value := header.Get("Retry-After")
	after, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms")
	if err != nil {
		after, err = time.ParseDuration(value + "s")
	}
	if err != nil {
		var until time.Time
		until, err = http.ParseTime(value)
		after = time.Until(until)
	}
	if err != nil {
		return 0, false
	}
	return max(after, 0), true
}
