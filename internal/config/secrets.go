package config

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/volley-inference/volley/internal/config/secret"
	"github.com/volley-inference/volley/internal/files/query"
)

var (
	// mayHoldSecrets are never shown. The others are prose or data, which may look like anything.
	mayHoldSecrets = strings.Fields(`sink lookup baseline nats broker_auth header trial_header api_key
		param prompt system categories derive where select query baseline_query`)
	// namesSecretFile are easily given the file's content instead.
	namesSecretFile = strings.Fields("nats_creds nats_nkey nats_key model_key")
	// fileName is no secret, and need not exist: a flag may replace it, or the command have no use for it.
	fileName = regexp.MustCompile(`^[^\n]{1,200}\.[a-z]{2,5}$`)
)

func (s setting) checkForSecrets(items []string) error {
	if slices.Contains(mayHoldSecrets, s.key) {
		return nil
	}
	if last := len(items) - 1; slices.Contains(namesSecretFile, s.key) && last >= 0 && items[last] != "" {
		if _, err := os.Stat(items[last]); err != nil && !fileName.MatchString(items[last]) {
			return errors.New("it names no file that is there; give the path of the file, and not what that holds")
		}
	}
	return secret.Refuse(items...)
}

// RefuseSecrets vets a command's arguments, and those of its flags that are no settings.
func RefuseSecrets(set *pflag.FlagSet) (err error) {
	set.Visit(func(flag *pflag.Flag) {
		mayHoldOne := IsSetting(flag) || slices.Contains(mayHoldSecrets, flag.Name)
		values := []string{flag.Value.String()}
		if inputs, isList := flag.Value.(pflag.SliceValue); isList && flag.Name == "send" {
			values = withoutDatabases(inputs.GetSlice())
		}
		if refusal := secret.Refuse(values...); refusal != nil && !mayHoldOne {
			err = Usage("--%s: %w", flag.Name, refusal)
		}
	})
	arguments := set.Args()
	if areInputs := set.Lookup("query") != nil; areInputs {
		arguments = withoutDatabases(arguments)
	}
	if refusal := secret.Refuse(arguments...); refusal != nil {
		return Usage("an argument: %w", refusal)
	}
	return err
}

// withoutDatabases leaves out the inputs that may have a password.
func withoutDatabases(inputs []string) []string {
	return slices.DeleteFunc(slices.Clone(inputs), query.IsAddress)
}
