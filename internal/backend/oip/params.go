package oip

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
)

const binaryOutputKey = "binary_data_output"

// parseParams takes what the protocol has: booleans, numbers and texts.
func parseParams(options remote.Options) ([]remote.Param, error) {
	params, err := options.ParseParams(contentTypeKey, binaryOutputKey)
	for _, p := range params {
		if toParameter(p) == nil {
			return nil, fmt.Errorf("%s: this protocol takes a boolean, a number or a text, and %q has none; "+
				"put it in double quotes to make it text", setting.Params, p.Key)
		}
	}
	return params, err
}

func toParameter(p remote.Param) *pb.Parameter {
	value := gjson.Parse(p.Value)
	whole, notWhole := strconv.ParseInt(value.Raw, 10, 64)
	switch {
	case value.IsBool():
		return &pb.Parameter{Choice: &pb.Parameter_BoolParam{BoolParam: value.Bool()}}
	case notWhole == nil:
		return &pb.Parameter{Choice: &pb.Parameter_Int64Param{Int64Param: whole}}
	case value.Type == gjson.Number:
		return &pb.Parameter{Choice: &pb.Parameter_DoubleParam{DoubleParam: value.Num}}
	case value.Type == gjson.String:
		return &pb.Parameter{Choice: &pb.Parameter_StringParam{StringParam: value.Str}}
	}
	return nil
}

func (d *dialect) grpcParameters() map[string]*pb.Parameter {
	parameters := map[string]*pb.Parameter{}
	maps.Copy(parameters, withContentType(d.contentType))
	for _, p := range d.params {
		parameters[p.Key] = toParameter(p)
	}
	return parameters
}

func (d *dialect) restParameters() map[string]any {
	parameters := map[string]any{}
	if d.contentType != "" {
		parameters[contentTypeKey] = d.contentType
	}
	if d.binary {
		parameters[binaryOutputKey] = true
	}
	for _, p := range d.params {
		parameters[p.Key] = json.RawMessage(p.Value)
	}
	return parameters
}
