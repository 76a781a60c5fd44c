package oip

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/volley-inference/volley/internal/backend/modelconfig"
	"github.com/volley-inference/volley/internal/backend/oip/pb"
	"github.com/volley-inference/volley/internal/backend/remote"
	"github.com/volley-inference/volley/internal/config/setting"
	"github.com/volley-inference/volley/model"
)

const jsonLengthHeader = "Inference-Header-Content-Length"

type restTransport struct {
	client            *remote.Client
	serverURL, ownURL string
	// lent has clients that each keep one connection.
	lent *sync.Pool
}

func newREST(base string, secure bool, name, version string, options remote.Options) (*restTransport, error) {
	client, err := remote.NewClient(options, secure)
	t := &restTransport{client, base + "/v2", base + "/v2/models/" + url.PathEscape(name), &sync.Pool{}}
	t.lent.New = func() any { return client.ThatNeverRepeats() }
	if version != "" {
		t.ownURL += "/versions/" + url.PathEscape(version)
	}
	return t, err
}

func (t *restTransport) do(ctx context.Context, url string, header http.Header, body []byte) (remote.Response, error) {
	reply, err := t.client.Do(ctx, url, header, body)
	if err != nil || reply.Status == http.StatusOK {
		return reply, err
	}
	text := string(reply.Body)
	if message := gjson.Get(text, "error"); message.Exists() && gjson.Valid(text) {
		text = message.String()
	}
	return reply, httpRefusal(reply.Status, text)
}

func (t *restTransport) get(ctx context.Context, url string) (gjson.Result, error) {
	reply, err := t.do(ctx, url, nil, nil)
	if err == nil && !json.Valid(reply.Body) {
		err = fmt.Errorf("%w: %s does not answer with JSON; check the port and path in %s",
			model.ErrMisconfigured, url, setting.Model)
	}
	return gjson.ParseBytes(reply.Body), err
}

func stringsOf(list gjson.Result) (texts []string) {
	for _, item := range list.Array() {
		texts = append(texts, item.String())
	}
	return texts
}

func (t *restTransport) server(ctx context.Context) (*pb.ServerMetadata, error) {
	reply, err := t.get(ctx, t.serverURL)
	return &pb.ServerMetadata{
		Name:       reply.Get("name").Str,
		Version:    reply.Get("version").Str,
		Extensions: stringsOf(reply.Get("extensions")),
	}, err
}

func (t *restTransport) metadata(ctx context.Context) (*pb.ModelMetadata, error) {
	reply, err := t.get(ctx, t.ownURL)
	tensors := func(key string) (tensors []*pb.Tensor) {
		for _, item := range reply.Get(key).Array() {
			tensors = append(tensors, describeJSON(item))
		}
		return tensors
	}
	return &pb.ModelMetadata{
		Versions:   stringsOf(reply.Get("versions")),
		Inputs:     tensors("inputs"),
		Outputs:    tensors("outputs"),
		Parameters: withContentType(reply.Get("parameters." + contentTypeKey).Str),
	}, err
}

func describeJSON(item gjson.Result) *pb.Tensor {
	tensor := &pb.Tensor{
		Name:       item.Get("name").Str,
		Datatype:   item.Get("datatype").Str,
		Parameters: withContentType(item.Get("parameters." + contentTypeKey).Str),
	}
	for _, size := range item.Get("shape").Array() {
		tensor.Shape = append(tensor.Shape, size.Int())
	}
	return tensor
}

func (t *restTransport) config(ctx context.Context) (modelconfig.Config, error) {
	reply, err := t.get(ctx, t.ownURL+"/config")
	if err != nil {
		return modelconfig.Config{}, err
	}
	return modelconfig.ParseJSON([]byte(reply.Raw))
}

func (t *restTransport) ready(ctx context.Context, wholeServer bool) error {
	url := t.ownURL + "/ready"
	if wholeServer {
		url = t.serverURL + "/health/ready"
	}
	reply, err := t.do(ctx, url, nil, nil)
	if reply.Status == http.StatusBadRequest || err == nil && gjson.GetBytes(reply.Body, "ready").Type == gjson.False {
		return errNotReady
	}
	return err
}

func (t *restTransport) infer(ctx context.Context, r request) (response, error) {
	body, jsonLength, err := encodeREST(r)
	if err != nil {
		return response{}, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if jsonLength < len(body) {
		header = http.Header{"Content-Type": {"application/octet-stream"}, jsonLengthHeader: {strconv.Itoa(jsonLength)}}
	}
	reply, err := t.do(ctx, t.ownURL+"/infer", header, body)
	if err != nil {
		return response{}, err
	}
	return decodeREST(reply.Body, reply.Header.Get(jsonLengthHeader))
}

func (t *restTransport) onOneConnection(_ context.Context, use func(inferFunc) error) error {
	own := *t
	own.client = t.lent.Get().(*remote.Client)
	defer t.lent.Put(own.client)
	return use(own.infer)
}

func (t *restTransport) close() { t.client.Close() }
