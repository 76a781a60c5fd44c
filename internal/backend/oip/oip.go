// Package oip calls a model over the Open Inference Protocol: on Triton, on
// MLServer, on KServe, or on any server that has the protocol's core.
package oip

//go:generate protoc -I ../../.. --go_out=../../.. --go_opt=paths=source_relative internal/backend/oip/pb/inference.proto

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/model"
)

// Options are what a server does not say of itself.
type Options struct {
	remote.Options
	// ConfigFile is a config.pbtxt to use in place of the server's.
	ConfigFile string
	// RowAxis says that a leading -1 counts rows, in a model that does not batch.
	RowAxis bool
	// ContentType is MLServer's and KServe's "pd" or "np".
	ContentType string
	// Outputs are those to ask for, and TextOutputs the BYTES ones that hold text.
	Outputs, TextOutputs []string
	// AsksForLabels gives each reply the names of its classes, if the model has a label_filename.
	AsksForLabels bool `json:"-"`
}

// transport is one way to call one server. Its errors are *refusal, or else are
// marked as package model asks.
type transport interface {
	server(context.Context) (*pb.ServerMetadata, error)
	metadata(context.Context) (*pb.ModelMetadata, error)
	config(context.Context) (modelconfig.Config, error)
	ready(ctx context.Context, wholeServer bool) error
	infer(context.Context, request) (response, error)
	// onOneConnection lends one, on which no request is ever sent twice.
	onOneConnection(context.Context, func(inferFunc) error) error
	close()
}

type inferFunc func(context.Context, request) (response, error)

// request is a call, with its tensors as they travel.
type request struct {
	inputs  []model.Tensor
	dialect *dialect
}

type response struct {
	outputs []model.Tensor
	version string
}

// Model is a model at one or more addresses.
type Model struct {
	layout      modelconfig.Layout
	description string
	replicas    []*replica
	// rows is nil if the server vouches for where they are.
	rows    *rowaxis.Finder
	labels  *labels
	fillers fillers
	params  []remote.Param
}

type replica struct {
	transport
	host    string
	header  http.Header
	model   *Model
	dialect *dialect
}

var (
	grpcPath = regexp.MustCompile(`^/([^/]+)(?:/([^/]+))?$`)
	restPath = regexp.MustCompile(`^(.*)/v2/models/([^/]+)(?:/versions/([^/]+))?(?:/infer)?$`)
)

// Open asks the first address that answers what the model takes.
func Open(ctx context.Context, address remote.Address, options Options) (*Model, error) {
	params, err := parseParams(options.Options)
	if err != nil {
		return nil, err
	}
	m := &Model{params: params}
	name, version, err := m.connect(address, options)
	if err == nil {
		for _, r := range m.replicas {
			if err = m.discover(ctx, r, name, version, options); !errors.Is(err, model.ErrUnavailable) {
				break
			}
		}
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Model) connect(address remote.Address, options Options) (name, version string, err error) {
	header, err := options.Header()
	if err != nil {
		return "", "", err
	}
	isGRPC := strings.HasPrefix(address.Scheme, "grpc")
	secure := strings.HasSuffix(address.Scheme, "s")
	var prefix string
	if match := grpcPath.FindStringSubmatch(address.Path); isGRPC && match != nil {
		name = match[1]
		version = match[2]
	} else if match := restPath.FindStringSubmatch(address.Path); !isGRPC && match != nil {
		prefix = match[1]
		name = match[2]
		version = match[3]
	} else {
		return "", "", errors.New(
			"write grpc://HOST:PORT/NAME[/VERSION] or http://HOST:PORT/v2/models/NAME[/versions/VERSION]; " +
				"put openai+ before the address of an OpenAI-compatible server, and json+ before a plain JSON endpoint")
	}
	for _, host := range address.Hosts {
		r := &replica{host: host, header: header, model: m}
		if isGRPC {
			r.transport, err = newGRPC(host, secure, name, version, options.Options)
		} else {
			r.transport, err = newREST(address.Scheme+"://"+host+prefix, secure, name, version, options.Options)
		}
		if err != nil {
			return "", "", err
		}
		m.replicas = append(m.replicas, r)
	}
	return name, version, nil
}

// Spec implements model.Model.
func (m *Model) Spec() model.Spec { return m.layout.Spec }

// Describe says, for people, what the server said.
func (m *Model) Describe() string { return m.description }

// Infer implements model.Model with the first address.
func (m *Model) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	return m.replicas[0].Infer(ctx, inputs)
}

// Replicas implements model.Replicated.
func (m *Model) Replicas() []model.Model {
	models := make([]model.Model, len(m.replicas))
	for i, r := range m.replicas {
		models[i] = r
	}
	return models
}

// Ready is nil if any address says that the model is ready.
func (m *Model) Ready(ctx context.Context) error {
	outcomes := make(chan error, len(m.replicas))
	for _, r := range m.replicas {
		go func() { outcomes <- r.explain(r.ready(ctx, false)) }()
	}
	var err error
	for range m.replicas {
		if err = <-outcomes; err == nil {
			break
		}
	}
	return err
}

// Close frees the connections.
func (m *Model) Close() error {
	for _, r := range m.replicas {
		r.close()
	}
	return nil
}

func (r *replica) Spec() model.Spec { return r.model.Spec() }

func (r *replica) Infer(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	if r.model.layout.Decoupled {
		reply, err := r.inferEachRow(ctx, inputs)
		return reply, r.explain(err)
	}
	if r.model.layout.Sequence != nil {
		return r.inferSequence(ctx, inputs)
	}
	if r.dialect.mlserver && r.dialect.contentType == "pd" {
		return r.model.fillers.infer(ctx, inputs, r.callWithRowsFirst)
	}
	reply, err := r.callWithRowsFirst(ctx, inputs)
	if err == nil && r.model.labels != nil {
		reply.Classes, err = r.namesFor(ctx, reply, inputs)
	}
	return reply, err
}

func (r *replica) callWithRowsFirst(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	if r.model.rows == nil {
		return r.call(ctx, inputs)
	}
	return r.model.rows.Infer(ctx, inputs, r.call)
}

func (r *replica) call(ctx context.Context, inputs []model.Tensor) (model.Reply, error) {
	if r.dialect.typedContents {
		if err := checkForKServe(inputs); err != nil {
			return model.Reply{}, err
		}
	}
	answer, err := r.infer(ctx, r.prepare(inputs))
	if err != nil {
		return model.Reply{}, r.explain(err)
	}
	return model.Reply{Outputs: r.restore(answer.outputs), Version: answer.version}, nil
}

func (r *replica) prepare(inputs []model.Tensor) request {
	inputs = slices.Clone(inputs)
	for i := range inputs {
		if t := &inputs[i]; r.model.layout.OneRow {
			t.Shape = t.Shape[1:]
		} else if len(t.Shape) == 1 && r.dialect.columnAxis {
			t.Shape = []int{t.Shape[0], 1}
		}
	}
	return request{inputs, r.dialect}
}

// restore gives each output its axis of rows, and tells text from bytes.
func (r *replica) restore(outputs []model.Tensor) []model.Tensor {
	if r.dialect.mlserver {
		renumber(outputs, r.model.layout.Outputs)
	}
	for i := range outputs {
		t := &outputs[i]
		if r.model.layout.OneRow {
			t.Shape = append([]int{1}, t.Shape...)
		}
		if t.Type == model.Bytes && slices.Contains(r.dialect.textOutputs, t.Name) {
			t.Type = model.Text
		}
	}
	return outputs
}

// explain marks a server's refusal by what to do about it.
func (r *replica) explain(err error) error {
	if refused, ok := errors.AsType[*refusal](err); ok {
		refused.text = remote.Scrub(refused.text, r.header)
		err = refused.classify()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.host, err)
	}
	return nil
}
