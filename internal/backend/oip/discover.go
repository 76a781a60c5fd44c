package oip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/backend/rowaxis"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/model"
)

const (
	discoveryTimeout = 10 * time.Second
	// mlserverMessageBytes stays under the 4 MiB that its gRPC takes by default.
	mlserverMessageBytes = 3 << 20
)

// dialect is what a server needs beyond the protocol's core.
type dialect struct {
	mlserver, kserve bool
	// typedContents sends the values of a gRPC tensor in its own fields, and not as bytes.
	typedContents bool
	// binary is Triton's extension for tensors over REST.
	binary bool
	// contentType is that of MLServer's whole request.
	contentType string
	// pdJSON says that MLServer decodes values written as JSON.
	pdJSON bool
	// columnAxis sends one value a row as [N, 1].
	columnAxis           bool
	outputs, textOutputs []string
	params               []remote.Param
	// classes, if not zero, asks for so many of the best, with their labels, in place of each output.
	classes int
}

func (m *Model) discover(ctx context.Context, r *replica, name, version string, options Options) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	metadata, err := r.metadata(ctx)
	if err != nil {
		return r.explainAtStart(ctx, err, name)
	}
	// A server with only the core may not describe itself.
	server, err := r.server(ctx)
	if err = r.explain(err); errors.Is(err, model.ErrUnavailable) && !errors.Is(err, errNotFound) {
		return err
	}
	d := &dialect{
		binary:      slices.Contains(server.GetExtensions(), "binary_tensor_data"),
		outputs:     options.Outputs,
		textOutputs: options.TextOutputs,
		params:      m.params,
	}
	d.kserve = server.GetName() == "kserve"
	d.mlserver = strings.Contains(strings.ToLower(server.GetName()), "mlserver") ||
		options.ContentType != "" && !d.kserve

	var config modelconfig.Config
	switch {
	case options.ConfigFile != "":
		config, err = modelconfig.Read(options.ConfigFile)
		if own := config.GetName(); err == nil && own != "" && own != name {
			err = fmt.Errorf("%s is that of model %q, not %q", setting.ModelConfig, own, name)
		}
	case slices.Contains(server.GetExtensions(), "model_configuration"):
		config, err = r.config(ctx)
		if errors.Is(r.explain(err), model.ErrMisconfigured) {
			err = fmt.Errorf("%w; if its configuration is withheld, give a copy with %s", err, setting.ModelConfig)
		}
		err = r.explain(err)
	default:
		err = nil
	}
	if err == nil && len(config.GetInput()) > 0 {
		m.layout, err = config.Layout(options.RowAxis)
	} else if err == nil {
		m.layout, err = fromMetadata(metadata, d.mlserver)
	}
	if err != nil {
		return err
	}
	m.layout.Name = name
	m.layout.Version = cmp.Or(version, highest(metadata.GetVersions()))
	_, isGRPC := r.transport.(*grpcTransport)
	if !isGRPC && !d.binary {
		m.layout.Runs = model.OnJSONServer
	}
	if m.layout.Decoupled && !isGRPC {
		return errors.New("it is decoupled, which REST cannot serve; use its grpc:// address")
	}
	if d.mlserver {
		m.adaptToMLServer(d, server.GetVersion(), cmp.Or(options.ContentType, contentTypeOf(metadata.GetParameters())),
			isGRPC)
	}
	if d.kserve {
		m.adaptToKServe(d, options.ContentType)
	}
	// Triton itself checks the first axis of a model that batches.
	if !m.layout.OneRow && config.GetMaxBatchSize() == 0 {
		m.rows = &rowaxis.Finder{MaxRows: m.layout.MaxBatchSize}
	}
	if err := m.chooseOutputs(d); err != nil {
		return err
	}
	if options.AsksForLabels {
		m.labels = m.findLabels(config)
	}
	m.description = fmt.Sprintf("Server: %q\n%s", strings.TrimSpace(server.GetName()+" "+server.GetVersion()),
		m.layout.Describe(config))
	for _, each := range m.replicas {
		each.dialect = d
	}
	return nil
}

// explainAtStart takes a model that a ready server does not know for a wrong name.
func (r *replica) explainAtStart(ctx context.Context, err error, name string) error {
	refused, ok := errors.AsType[*refusal](err)
	isUnknown := ok && refused.code == codes.NotFound && !strings.Contains(refused.text, "no available versions")
	if isUnknown && r.ready(ctx, true) == nil {
		return fmt.Errorf("%s has no model %q, or not in that version (%s); check the name in %s",
			r.host, name, refused.brief(), setting.Model)
	}
	if err = r.explain(err); ctx.Err() != nil && !errors.Is(err, model.ErrUnavailable) {
		return fmt.Errorf("%w: %w", model.ErrUnavailable, err)
	}
	return err
}

func highest(versions []string) string {
	if len(versions) == 0 {
		return ""
	}
	return slices.MaxFunc(versions, remote.CompareVersions)
}

// fromMetadata takes a leading -1 for the rows. MLServer enforces no shape, and
// people write [1] there for one value a row.
func fromMetadata(metadata *pb.ModelMetadata, mlserver bool) (l modelconfig.Layout, err error) {
	hasRowAxis := func(t *pb.Tensor) bool { return len(t.GetShape()) > 0 && t.GetShape()[0] == -1 }
	l.OneRow = !mlserver && slices.ContainsFunc(metadata.GetInputs(), func(t *pb.Tensor) bool { return !hasRowAxis(t) })
	if l.OneRow {
		l.MaxBatchSize = 1
	}
	for i, t := range slices.Concat(metadata.GetInputs(), metadata.GetOutputs()) {
		isInput := i < len(metadata.GetInputs())
		spec := model.TensorSpec{Name: t.GetName(), Shape: toInts(t.GetShape())}
		spec.Type, err = typeOf(t.GetDatatype(), contentTypeOf(t.GetParameters()))
		if err != nil {
			return l, fmt.Errorf("tensor %q %w", t.GetName(), err)
		}
		if !l.OneRow && len(spec.Shape) > 0 && (hasRowAxis(t) || spec.Shape[0] == 1 || len(spec.Shape) > 1) {
			spec.Shape = spec.Shape[1:]
		}
		if !isInput {
			l.Outputs = append(l.Outputs, spec)
			continue
		}
		if mlserver && spec.Type == model.Bytes && contentTypeOf(t.GetParameters()) != "base64" {
			spec.Type = model.Text
		}
		l.Inputs = append(l.Inputs, spec)
	}
	return l, nil
}

func (m *Model) adaptToMLServer(d *dialect, version, contentType string, isGRPC bool) {
	spec := &m.layout.Spec
	if isGRPC {
		spec.MaxBatchBytes = mlserverMessageBytes
	}
	if contentType == "" && len(spec.Inputs) == 0 {
		contentType = "pd"
	}
	d.contentType = contentType
	d.pdJSON = isAtLeast(version, 1, 7)
	d.columnAxis = len(spec.Inputs) == 0 || contentType == "pd"
	switch {
	case contentType == "pd":
		spec.DataFrame = &model.DataFrame{FollowsPandas: hasMLflowSignature(*spec)}
		if isGRPC && !d.pdJSON {
			spec.DataFrame.NoJSON = fmt.Sprintf(
				"MLServer %s cannot be sent None or a nested value over gRPC; use its REST address, or MLServer 1.7",
				version)
		}
		for i := range spec.Inputs {
			spec.Inputs[i].Shape = nil
		}
	case contentType == "np" && len(spec.Inputs) == 0:
		spec.Inputs = []model.TensorSpec{oneArray}
	}
}

var oneArray = model.TensorSpec{Name: "input", Type: model.Float64, Shape: []int{-1}}

// isAtLeast takes a version that it cannot read for a recent one.
func isAtLeast(version string, major, minor int) bool {
	parts := strings.SplitN(version+"..", ".", 3)
	ownMajor, errMajor := strconv.Atoi(parts[0])
	ownMinor, errMinor := strconv.Atoi(parts[1])
	return errMajor != nil || errMinor != nil || ownMajor == 0 || cmp.Or(ownMajor-major, ownMinor-minor) >= 0
}

func (m *Model) chooseOutputs(d *dialect) error {
	declared := m.layout.Outputs
	var names []string
	for i, out := range declared {
		names = append(names, out.Name)
		if out.Type == model.Bytes && slices.Contains(d.textOutputs, out.Name) {
			declared[i].Type = model.Text
		}
	}
	if len(d.outputs) == 0 && d.mlserver {
		// Its runtimes answer with one output unless they are asked for others.
		d.outputs = names
	}
	for _, name := range slices.Concat(d.outputs, d.textOutputs) {
		if len(declared) > 0 && !slices.Contains(names, name) {
			return fmt.Errorf("it has no output %q%s; %s and %s can name %s",
				name, errtext.Nearest(name, names), setting.Outputs, setting.TextOutputs, errtext.List(names))
		}
	}
	if len(declared) > 0 && len(d.outputs) > 0 {
		m.layout.Outputs = nil
		for _, name := range d.outputs {
			m.layout.Outputs = append(m.layout.Outputs, declared[slices.Index(names, name)])
		}
	}
	return nil
}
