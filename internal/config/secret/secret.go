// Package secret knows passwords and keys by their look, to keep one that is given in the wrong place
// out of errors, logs and names.
package secret

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

const asOption = `(?i:(^|[?&; ])(ssl)?(password|api[_-]?key|secret|(access_)?token|x-amz-signature)=[^&\s]+)`

var option = regexp.MustCompile(asOption)

var looks = regexp.MustCompile(strings.Join([]string{
	// A password in an address, a token in that of NATS, and either as an option.
	`://[^/\s:@]*:\S*@`,
	`\b(nats|tls|wss?)://[^/\s]+@`,
	asOption,
	`(?i:\bbearer\s+[\w.~+/-]{12,})`,
	// The content of a key's file, and the seed of an NKey.
	`(?s:-----BEGIN .*)`,
	`\bS[UAO][A-Z2-7]{56}\b`,
	// A JSON Web Token, and the keys of OpenAI and Hugging Face.
	`\beyJ[\w-]{8,}\.[\w-]+\.[\w-]+`,
	`\bsk-[\w-]{32,}`,
	`\bhf_[A-Za-z0-9]{30,}`,
}, "|"))

// Hide leaves the rest of the text as it is. Options come first, as an @ in one looks like the end of a login.
func Hide(text string) string {
	return looks.ReplaceAllString(option.ReplaceAllString(text, "[secret]"), "[secret]")
}

// Refuse is for a text that is to hold none. Its error does not quote it.
func Refuse(texts ...string) error {
	if slices.ContainsFunc(texts, looks.MatchString) {
		return errors.New("it holds what looks like a password or a key, and this is no place for one; " +
			"a database goes in --sink or --lookup, a broker in --nats, " +
			"and a model's key in VOLLEY_API_KEY or --header")
	}
	return nil
}
