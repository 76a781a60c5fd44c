// Package angelserving calls a model on Angel Serving. That server drops rows,
// hides errors and swaps versions in silence, so nothing it says is taken on trust.
package angelserving

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/angel"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/model"
)

var modelPath = regexp.MustCompile(`^(.*/v1/models/)([^/:]+)(?:/versions/(\d+))?(?::predict)?$`)

func useTheFolder() string {
	return fmt.Sprintf("give the model's folder to %s instead, and it is scored in process", setting.Model)
}

// Model is a model on one server.
type Model struct {
	client      *remote.Client
	url, pinned string
	spec        model.Spec

	// mu keeps to one call at a time: the server would mix two up.
	mu      sync.Mutex
	version string
	// answered is the last version that gave predictions.
	answered string
	// These are form.contrast.
	denseContrast, sparseContrast []byte
	// isNumber remembers which outputs of a PMML model are numbers.
	isNumber map[string]bool
}

// Open reads the model's types and dimension from the status route.
func Open(ctx context.Context, address remote.Address, options remote.Options) (*Model, error) {
	match := modelPath.FindStringSubmatch(address.Path)
	scheme := strings.TrimPrefix(address.Scheme, "angel+")
	if match == nil || len(address.Hosts) > 1 {
		return nil, errors.New("write angel+http://HOST:PORT/v1/models/NAME[/versions/VERSION], with one host")
	}
	client, err := remote.NewClient(options, scheme == "https")
	if err != nil {
		return nil, err
	}
	m := &Model{
		client:   client,
		url:      scheme + "://" + address.Hosts[0] + match[1] + url.PathEscape(match[2]),
		pinned:   match[3],
		isNumber: map[string]bool{},
	}
	status, err := m.status(ctx)
	switch {
	case err != nil:
		return nil, err
	case !status.known:
		return nil, fmt.Errorf("the server has no model %q; check the name in %s", match[2], setting.Model)
	case m.pinned != "" && !slices.Contains(status.available, m.pinned):
		return nil, fmt.Errorf("the server has no version %s, and would answer with another; it has %s",
			m.pinned, errtext.List(status.available))
	}
	m.version, err = m.choose(status)
	if err != nil {
		return nil, err
	}
	m.spec = model.Spec{Name: match[2], Version: m.version, MaxConcurrency: 1, BatchSize: 256, Runs: model.OnJSONServer}
	return m, m.describeInputs(status.reply)
}

type status struct {
	reply     gjson.Result
	known     bool
	available []string
}

func (m *Model) status(ctx context.Context) (status, error) {
	reply, err := m.client.Do(ctx, m.url, nil, nil)
	if err == nil && (reply.Status != http.StatusOK || !gjson.ValidBytes(reply.Body)) {
		err = statusError(reply, model.ErrUnavailable)
	}
	s := status{reply: gjson.ParseBytes(reply.Body)}
	for _, entry := range s.reply.Get("model_version_status").Array() {
		s.known = true
		if entry.Get("state").Str == "AVAILABLE" {
			// Protobuf's JSON leaves a version of 0 out.
			s.available = append(s.available, strconv.FormatInt(entry.Get("version").Int(), 10))
		}
	}
	return s, err
}

func statusError(reply remote.Response, class error) error {
	switch reply.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusOK:
		class = model.ErrMisconfigured
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		class = model.ErrUnavailable
	case http.StatusRequestEntityTooLarge:
		class = model.ErrTooLarge
	}
	return errors.Join(class, fmt.Errorf("HTTP %d: %s", reply.Status, errtext.Quote(reply.Body)))
}

func (m *Model) choose(s status) (string, error) {
	if m.pinned == "" && len(s.available) > 0 {
		return slices.MaxFunc(s.available, remote.CompareVersions), nil
	}
	if !slices.Contains(s.available, m.pinned) {
		return "", fmt.Errorf("%w: the version is not loaded; those that are: %s",
			model.ErrUnavailable, errtext.List(s.available))
	}
	return m.pinned, nil
}

var dataTypes = map[string]model.DataType{
	"DT_FLOAT":  model.Float32,
	"DT_DOUBLE": model.Float64,
	"DT_INT32":  model.Int64,
	"DT_INT64":  model.Int64,
	"DT_STRING": model.Text,
}

func (m *Model) describeInputs(status gjson.Result) error {
	types := status.Get("typeMap").Map()
	dim := status.Get("dim").Int()
	valueType := dataTypes[types["valueType"].Str]
	switch {
	case types["keyType"].Str == "DT_INT64":
		return errors.New("its keys have 64 bits, and Angel Serving fails on every row for such a model; " +
			useTheFolder())
	case dim > 0 && (valueType == model.Float32 || valueType == model.Float64):
		m.spec.Inputs = []model.TensorSpec{{Name: "features", Type: valueType, Sparse: true, Shape: []int{int(dim)}}}
		m.spec.Outputs = angel.Outputs()
		return nil
	case len(types) == 0:
		return errors.New("the server gives no types for it, as for a PyTorch model, which is not supported")
	}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if dataTypes[types[name].Str] == 0 {
			return fmt.Errorf("its field %q is %s, which is not supported", name, types[name].Raw)
		}
		m.spec.Inputs = append(m.spec.Inputs, model.TensorSpec{Name: name, Type: dataTypes[types[name].Str]})
	}
	return checkCasts(status.Get("typeMap"))
}

// heldBy lists the types of PMML whose values each can hold.
var heldBy = map[string][]string{
	"DT_STRING": {"DT_STRING", "DT_DOUBLE", "DT_FLOAT", "DT_INT32"},
	"DT_DOUBLE": {"DT_DOUBLE", "DT_FLOAT", "DT_INT32"},
}

// checkCasts takes the fields in the model's order. The server casts all values to the type of the first.
func checkCasts(fields gjson.Result) error {
	var firstName, first string
	for name, kind := range fields.ForEach {
		if first == "" {
			firstName, first = name.Str, kind.Str
		}
		if kind.Str != first && !slices.Contains(heldBy[first], kind.Str) {
			return fmt.Errorf("the server casts every value to the type of the first field, %q, which is %s, so it "+
				"would round or fail on %q, which is %s; in the model's MiningSchema, put a string field first, or "+
				"a double if there is none", firstName, first, name.Str, kind.Str)
		}
	}
	return nil
}

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.spec }

// LockName is the same for all workers that must not call at once.
func (m *Model) LockName() string { return m.url }

// Ready is nil if a version that may be used is loaded.
func (m *Model) Ready(ctx context.Context) error {
	s, err := m.status(ctx)
	if err == nil {
		_, err = m.choose(s)
	}
	return err
}

// Close frees the connections.
func (m *Model) Close() error {
	m.client.Close()
	return nil
}

// Infer asks for one version, and believes the reply only if that is still
// loaded afterwards: the server lets the latest answer for one that it lacks.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (reply model.Reply, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	reply.Version = m.version
	if inputs[0].Keys != nil {
		reply.Outputs, err = m.inferSparse(ctx, inputs[0])
	} else {
		reply.Outputs, err = m.inferNamed(ctx, inputs)
	}
	if ctx.Err() != nil {
		return model.Reply{}, errors.Join(err, ctx.Err())
	}
	s, statusErr := m.status(ctx)
	if statusErr == nil {
		var next string
		next, statusErr = m.choose(s)
		if statusErr == nil {
			m.version = next
		}
	}
	if statusErr == nil && !slices.Contains(s.available, reply.Version) {
		statusErr = fmt.Errorf("%w: version %s was unloaded", model.ErrUnavailable, reply.Version)
	}
	if statusErr != nil {
		return model.Reply{}, statusErr
	}
	return reply, err
}

// predict returns exactly one prediction for each instance.
func (m *Model) predict(ctx context.Context, instances [][]byte) ([]gjson.Result, error) {
	body := fmt.Appendf(nil, `{"instances":[%s]}`, bytes.Join(instances, []byte(",")))
	reply, err := m.client.Do(ctx, m.url+"/versions/"+m.version+":predict",
		http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return nil, err
	}
	if reply.Status != http.StatusOK {
		return nil, statusError(reply, nil)
	}
	return m.readPredictions(reply.Body, len(instances))
}

var errOtherCount = errors.New("and does not say why")

// errorReply is not JSON: the server escapes nothing in it.
var errorReply = regexp.MustCompile(`(?s)^\s*\{\s*"error"\s*:\s*"(.*)"\s*\}\s*$`)

func (m *Model) readPredictions(body []byte, count int) ([]gjson.Result, error) {
	if match := errorReply.FindSubmatch(body); match != nil {
		text := strings.TrimSpace(string(match[1]))
		// Other exceptions read the same, but leave the model able to answer.
		if m.answered != m.version && (text == "null" || strings.HasPrefix(text, "Vector type is not supported")) {
			return nil, fmt.Errorf("%w: the server answers %q, "+
				"which is its NullPointerException for FM and every model with an embedding: "+
				"it stores them under 64-bit keys and looks them up with 32-bit ones, so no request can succeed; %s",
				model.ErrMisconfigured, text, useTheFolder())
		}
		return nil, fmt.Errorf("the server answers %q", text[:min(len(text), 600)])
	}
	if !gjson.ValidBytes(body) {
		return nil, fmt.Errorf("the server's reply is not JSON: %s", errtext.Quote(body))
	}
	predictions := gjson.GetBytes(body, "predictions").Array()
	if len(predictions) != count {
		return nil, fmt.Errorf("the server answered %d of %d rows, %w", len(predictions), count, errOtherCount)
	}
	m.answered = m.version
	return predictions, nil
}
