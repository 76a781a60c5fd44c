package remote

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/table"
)

// Param is one parameter of a request. Its value is JSON.
type Param struct{ Key, Value string }

// ParseParams takes a value that is no JSON for text, and refuses the keys that Volley sets itself.
func (o Options) ParseParams(reserved ...string) (params []Param, err error) {
	for i, pair := range o.Params {
		key, value, hasValue := strings.Cut(pair, "=")
		isJSON := json.Valid([]byte(value))
		switch {
		case !hasValue || key == "":
			return nil, fmt.Errorf("%s number %d is not KEY=VALUE", setting.Params, i+1)
		case slices.Contains(reserved, key):
			return nil, fmt.Errorf("%s cannot set %q, which Volley sets itself", setting.Params, key)
		case slices.ContainsFunc(params, func(p Param) bool { return p.Key == key }):
			return nil, fmt.Errorf("%s sets %q twice", setting.Params, key)
		case !isJSON && (strings.HasPrefix(value, "{") || strings.HasPrefix(value, "[")):
			return nil, fmt.Errorf("%s: the value of %q starts as JSON, and is none; "+
				"correct it, or put it in double quotes to make it text", setting.Params, key)
		case !isJSON:
			value = string(table.AppendJSONString(nil, []byte(value)))
		}
		params = append(params, Param{key, value})
	}
	return params, nil
}

// OpenObject starts a JSON object with the params, and then the key whose value is to follow.
func OpenObject(params []Param, key string) []byte {
	object := []byte("{")
	for _, p := range params {
		object = fmt.Appendf(object, "%s:%s,", table.AppendJSONString(nil, []byte(p.Key)), p.Value)
	}
	return append(table.AppendJSONString(object, []byte(key)), ':')
}
