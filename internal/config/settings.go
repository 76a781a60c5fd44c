// Package config merges flags, the environment and the config file.
package config

import (
	"strings"
	"time"

	"github.com/volley-inference/volley/arrowcodec"
	"github.com/volley-inference/volley/internal/backend"
	"github.com/volley-inference/volley/internal/backend/added"
	"github.com/volley-inference/volley/internal/backend/images"
	"github.com/volley-inference/volley/internal/backend/text"
	"github.com/volley-inference/volley/internal/jet/broker"
	"github.com/volley-inference/volley/internal/plan"
	"github.com/volley-inference/volley/pipeline"
)

// Settings are those of one pipeline, and of the process that it runs in.
type Settings struct {
	Remote              broker.Remote
	Embedded            broker.Embedded
	Listen              string
	Pprof               bool
	LogLevel, LogFormat string

	Model    string
	Backend  backend.Options
	Pipeline pipeline.Config
	Sinks    []string
	// Shadow and Canary are named as Model is. SecondHeaders are for their servers.
	Shadow, Canary string
	SecondHeaders  []string
	// Query is for an input that is a database, and BaselineQuery for such a Baseline.
	Query, Baseline, BaselineQuery string
	// These say how text files are written.
	Encoding, Decimal, Escapes string
	ColumnNames                []string

	// FileKeys are those that the config file gives.
	FileKeys []string
}

const (
	defaultMemory, defaultMemoryEach = 512 << 20, 64 << 20
	// unsetMemory stands for the default until the number of pipelines is known.
	unsetMemory = 0
)

func defaults() Settings {
	return Settings{
		Embedded:  broker.Embedded{Listen: "127.0.0.1:4222", Store: "volley-data"},
		LogLevel:  "info",
		LogFormat: "auto",
		Pipeline: pipeline.Config{
			MaxDelay:     time.Millisecond,
			Timeout:      time.Minute,
			Late:         plan.DefaultLate,
			Deadline:     time.Second,
			ShadowWait:   time.Second,
			CanaryWait:   10 * time.Second,
			DrainTimeout: 20 * time.Second,
			Memory:       unsetMemory,
			GiveUpAfter:  time.Minute,
		},
	}
}

// Group is a set of settings that commands take together.
type Group uint8

// The groups.
const (
	// Connection and Process hold for all pipelines of a process.
	Connection Group = 1 << iota
	Process
	// Naming finds a pipeline on the server.
	Naming
	Scoring
	Serving
	Reading
	Offline
)

// setting is one flag, config key and environment variable.
type setting struct {
	key, placeholder string
	group            Group
	target           any
	help             string
}

// FlagName spells a key as its flag, without the leading dashes.
func FlagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

func (s setting) flag() string { return FlagName(s.key) }

func (s setting) variable() string { return "VOLLEY_" + strings.ToUpper(s.key) }

// table is the one list of settings, from which all else is made.
func (s *Settings) table() []setting {
	p := &s.Pipeline
	c := &s.Pipeline.Columns
	b := &s.Backend
	return []setting{
		{
			"model", "REF", Scoring, &s.Model,
			"model file or folder, python:FILE.py:NAME, hf:ORG/NAME, an address, or none",
		},
		{"name", "NAME", Naming, &p.Name, "name of the pipeline; by default the model's"},
		{"input", "SUBJECT", Naming, &p.Input, "subject to read; by default volley.NAME.in"},
		{
			"output", "SUBJECT", Serving, &p.Output,
			"subject of the results; by default volley.NAME.out, unless there is a sink",
		},
		{
			"sink", "WHERE", Serving, &s.Sinks, "store the results in parquet:FOLDER, postgres://...?table=NAME, " +
				"kv:BUCKET?key=COL or stdout; may be repeated",
		},
		{
			"output_format", "FORMAT", Serving, choice{&p.OutputFormat, []string{"arrow", "json"}},
			"format of results and dead letters, if not that of their input",
		},
		{
			"lookup", "WHERE", Scoring, &p.Lookups,
			"add stored columns from kv:BUCKET?key=COL or postgres://...?table=NAME&key=COL; may be repeated",
		},
		{
			"derive", "NAME=EXPR", Scoring, (*params)(&p.Derive),
			"add a column before the model, in SQL; may be repeated",
		},
		{"where", "EXPR", Scoring, &p.Where, "skip the rows for which this is not true"},
		{
			"select", "'EXPR AS NAME,...'", Scoring, &p.Select,
			"columns of the result, from the row and the outputs, in place of --keep and --rename",
		},
		{
			"window", "NAME=SPEC", Scoring, (*params)(&p.Windows),
			"PARTITION BY ... ORDER BY ... RANGE ..., for aggregates OVER NAME; may be repeated",
		},
		{"late", "TIME", Scoring, (*delay)(&p.Late), "how far a row's time may be behind the newest, for windows"},
		{
			"route", "'SUBJECT when EXPR'", Serving, &p.Routes,
			"also publish each such row, with {COL} for a token of the subject; may be repeated",
		},
		{"serve", "SUBJECT", Serving, &p.Serve, "also answer NATS requests there"},
		{"deadline", "TIME", Serving, (*delay)(&p.Deadline), "how long a request may take"},
		{"shadow", "REF", Scoring, &s.Shadow, "second model that scores the same rows, into shadow_ columns"},
		{"shadow_wait", "TIME", Serving, (*delay)(&p.ShadowWait), "how long a result waits for the shadow"},
		{"canary", "REF", Serving, &s.Canary, "second model that scores a share of the messages"},
		{"canary_share", "SHARE", Serving, (*share)(&p.CanaryShare), "that share, such as 5%"},
		{
			"canary_wait", "TIME", Serving, (*delay)(&p.CanaryWait),
			"how long a message waits for the canary before the main model scores it",
		},
		{"dead_letter", "SUBJECT", Naming, &p.DeadLetter, "subject of failed rows; by default volley.NAME.dead"},

		{
			"keep", "COL,...", Scoring, (*names)(&c.Keep),
			"columns to copy to the result, or * for all; by default those the model does not use",
		},
		{
			"features", "COL,...", Scoring, (*names)(&c.Features),
			"columns that feed the model, in its order, if its own names do not say",
		},
		{
			"nulls", "[COL=]POLICY", Scoring, choice{(*string)(&c.Nulls), nullPolicies},
			"what a null becomes, in all columns or in one",
		},
		{"fill", "[COL=]VALUE", Scoring, &c.Fill, "value that stands in for a null, in all columns or in one"},
		{
			"absent", "[COL=]FATE", Scoring, choice{(*string)(&c.Absent), absentPolicies},
			"what becomes of a row that lacks a key, for all keys or for one; by default it fails, " +
				"unless other rows of its file have the key",
		},
		{"missing", "VALUE,...", Scoring, (*names)(&c.Missing), "values that count as null, such as -999"},
		{
			"unknown", "FATE", Scoring, choice{(*string)(&c.Unknown), unknownPolicies},
			"what becomes of a category that the model does not know",
		},
		{
			"pad", "VALUE", Scoring, &c.Pad,
			"value that fills up lists of variable length, so that like lengths share a batch",
		},
		{"outputs", "NAME,...", Scoring, (*names)(&b.Outputs), "outputs to ask for; by default the model's own choice"},
		{"text_outputs", "NAME,...", Scoring, (*names)(&b.TextOutputs), "BYTES outputs that hold text"},
		{"rename", "OUTPUT=NAME", Scoring, &c.Rename, "name of an output's column"},
		{
			"add", "WHAT,...", Scoring, (*names)(&b.Added.Add),
			"columns to put after the outputs: " + strings.Join(added.Choices, ", "),
		},
		{
			"threshold", "P", Scoring, (*probability)(&b.Added.Threshold),
			"probability from which the second of two classes is chosen; by default 0.5",
		},
		{
			"classes", "NAME,...", Scoring, (*names)(&b.Added.Classes),
			"names of the classes, or @FILE with one on each line, if the model only numbers them",
		},
		{"top", "K", Scoring, &b.Added.Top, "classes for each row in top_classes; by default 5"},
		{"logits", "", Scoring, &b.Added.Logits, "the output needs a softmax, as one that is called logits does"},
		{"reasons", "N", Scoring, &b.Added.Reasons, "reasons for each row; by default 3"},
		{"reasons_for", "CLASS", Scoring, &b.Added.ReasonsFor, "give only reasons that speak for this class"},
		{"trust", "TYPE,...",
			Scoring, (*names)(&b.Trusted), "types that a .skops file may load beyond skops' own list"},
		{
			"python", "PATH", Scoring, &b.Python,
			"interpreter or environment of a Python model; by default the worker's own, or the active one",
		},
		{
			"trees", "WHICH", Scoring, choice{&s.Backend.Trees, []string{"all", "best"}},
			"trees to use of an XGBoost model that stopped early",
		},
		{
			"content_type", "TYPE", Scoring, choice{&b.ContentType, []string{"pd", "np"}},
			"whether an MLServer or KServe model takes a data frame or one array",
		},
		{
			"prompt", "TEXT", Scoring, &b.OpenAI.Prompt,
			"what a chat model is asked for each row, or what is embedded, with {COL} for a column",
		},
		{"system", "TEXT", Scoring, &b.OpenAI.System, "system message that comes before it"},
		{
			"schema", "FILE", Scoring, &b.OpenAI.Schema,
			"JSON Schema of a chat model's reply, whose fields become columns",
		},
		{
			"param", "KEY=VALUE", Scoring, (*params)(&b.Params),
			"parameter of each request, such as max_tokens=50; may be repeated",
		},
		{
			"rate", "LIMIT,...", Scoring, rate{&p.RequestsPerMinute, &p.TokensPerMinute},
			"most requests and tokens a minute, such as 500rpm,200000tpm",
		},
		{"api_key", "KEY", Scoring, &b.OpenAI.APIKey, "key of an OpenAI-compatible server; prefer VOLLEY_API_KEY"},
		{
			"request_key", "KEY", Scoring, &b.JSON.RequestKey,
			"key of the rows in a json+http request, or '' for a bare array; by default instances",
		},
		{"response_key", "KEY", Scoring, &b.JSON.ResponseKey, "the same for its reply; by default predictions"},
		{
			"pooling", "HOW", Scoring, choice{&b.Text.Pooling, text.Poolings},
			"how a text model's tokens become one embedding, if its folder does not say",
		},
		{"normalize", "", Scoring, &b.Text.Normalize, "scale embeddings to length 1; by default as the folder says"},
		{"max_length", "TOKENS", Scoring, &b.Text.MaxLength, "limit of a text model; by default as the folder says"},
		{"truncate", "", Scoring, &b.Text.Truncate, "cut a text at that limit, as is the default; false fails its row"},
		{"prompt_name", "NAME", Scoring, &b.Text.PromptName, "prompt of the model's folder to put before each text"},
		{
			"chunk", "TOKENS[,OVERLAP]", Scoring, chunking{&b.Text.Chunk, &b.Text.Overlap},
			"embed the whole of each text, in chunks of at most so many tokens",
		},
		{
			"files", "COL=ROOT", Scoring, &b.Files,
			"the column holds paths below that folder or S3 prefix, and the model gets the files",
		},
		{
			"image_fit", "HOW", Scoring, choice{&b.Images.Fit, images.Fits},
			"how an image gets the model's size, if its folder does not say",
		},
		{
			"image_scale", "RANGE", Scoring, choice{&b.Images.Scale, images.Scales},
			"how its pixels become numbers, if its folder does not say",
		},
		{"row_axis", "", Scoring, &b.RowAxis, "a leading -1 counts rows, in a Triton model with max_batch_size 0"},
		{"model_config", "FILE", Scoring, &b.ConfigFile, "config.pbtxt to use in place of the server's"},
		{"header", "TEXT", Scoring, &b.Headers, `"Name: value" to send to the model's server; may be repeated`},
		{
			"trial_header", "TEXT", Scoring, &s.SecondHeaders,
			"a header for a shadow's or canary's server, which gets no --header unless it is the model's too",
		},
		{"model_ca", "FILE", Scoring, &b.CA, "certificate authority of the model's server"},
		{"model_cert", "FILE", Scoring, &b.Cert, "client certificate for the model's server"},
		{"model_key", "FILE", Scoring, &b.Key, "key of that certificate"},
		{"onnx_library", "PATH", Scoring, &b.ONNXLibrary, "libonnxruntime, or a Python environment that has it"},

		{"max_batch_size", "ROWS", Scoring, &p.MaxBatchSize, "most rows in a call; by default what the model takes"},
		{
			"max_batch_bytes", "SIZE", Scoring, (*size)(&p.MaxBatchBytes),
			"most input bytes in a call; by default what the model takes",
		},
		{"max_delay", "TIME", Scoring, (*delay)(&p.MaxDelay), "how long a row waits for its batch to fill"},
		{"concurrency", "N", Scoring, (*automatic)(&p.Concurrency), "calls in flight, or auto"},
		{"timeout", "TIME", Scoring, &p.Timeout, "how long one call may take"},
		{
			"ack_wait", "TIME", Scoring, &p.AckWait,
			"how soon a dead worker's messages go to another; 15s for a new consumer",
		},
		{"drain_timeout", "TIME", Serving, &p.DrainTimeout, "how long held messages are worked on after SIGTERM"},
		{"replicas", "N", Serving, &p.Replicas, "replicas of the streams that are created; by default 3 in a cluster"},
		{
			"give_up_after", "TIME", Offline, &p.GiveUpAfter, "how long score and run --until-idle wait for a model " +
				"that is away or fails on everything; 0 is for ever",
		},

		{"query", "SQL", Reading, &s.Query, "the rows to read, if the input is postgres://USER@HOST/DATABASE"},
		{
			"baseline", "FILE", Scoring, &s.Baseline,
			"sample of the training data, with which each feature and the score are compared",
		},
		{"baseline_query", "SQL", Scoring, &s.BaselineQuery, "its rows, if it is a database"},
		{
			"max_drift", "PSI", Scoring, (*positive)(&p.MaxDrift),
			"drift that fails a job, or is a problem in a stream; by default 0.25",
		},

		{"encoding", "NAME", Reading, &s.Encoding, "encoding of text files that are not UTF-8, such as windows-1252"},
		{
			"decimal", "MARK", Reading, choice{&s.Decimal, []string{"point", "comma"}},
			"decimal mark in CSV; by default the file's numbers tell",
		},
		{
			"escapes", "WHERE", Reading, choice{&s.Escapes, []string{"none", "quotes", "all"}},
			"where a backslash escapes in CSV; by default the file's quotes and nulls tell",
		},
		{"column_names", "COL,...", Reading, (*names)(&s.ColumnNames), "columns of CSV files that have no header"},

		{
			"nats", "URL", Connection, &s.Remote.URL,
			"NATS server; by default 127.0.0.1:4222, where run starts one of its own; score and check need none",
		},
		{"nats_creds", "FILE", Connection, &s.Remote.Creds, "NATS credentials file"},
		{"nats_nkey", "FILE", Connection, &s.Remote.NKey, "file with an NKey seed"},
		{"nats_ca", "FILE", Connection, &s.Remote.CA, "certificate authority of the NATS server"},
		{"nats_cert", "FILE", Connection, &s.Remote.Cert, "client certificate for NATS"},
		{"nats_key", "FILE", Connection, &s.Remote.Key, "key of that certificate"},
		{"nats_domain", "NAME", Connection, &s.Remote.Domain, "JetStream domain"},
		{
			"log_level", "LEVEL", Connection, choice{&s.LogLevel, []string{"debug", "info", "warn", "error"}},
			"least level to log",
		},
		{
			"log_format", "FORMAT", Connection, choice{&s.LogFormat, []string{"auto", "text", "json"}},
			"auto is text on a terminal",
		},
		{"listen", "HOST:PORT", Process, &s.Listen, "serve /metrics, /healthz and /readyz there"},
		{"pprof", "", Process, &s.Pprof, "serve /debug/pprof/ there too"},
		{"broker_listen", "HOST:PORT", Process, &s.Embedded.Listen, "address of the embedded broker"},
		{"broker_store", "FOLDER", Process, &s.Embedded.Store, "where the embedded broker keeps its streams"},
		{
			"broker_sync", "TIME", Process, &s.Embedded.SyncEvery,
			"how often the embedded broker syncs to disk; by default before it confirms each message",
		},
		{
			"broker_auth", "USER:PASSWORD", Connection, &s.Embedded.Auth,
			"login of the embedded broker, needed beyond loopback; prefer VOLLEY_BROKER_AUTH",
		},
		{
			"memory", "SIZE", Process | Offline, (*size)(&p.Memory),
			"memory that the worker keeps within, besides a model that it loads; " +
				"by default 512MiB, or 64MiB for each of many pipelines",
		},
	}
}

var nullPolicies = []string{
	string(arrowcodec.NullsNaN), string(arrowcodec.NullsNone), string(arrowcodec.NullsOmit),
	string(arrowcodec.NullsReject), string(arrowcodec.NullsFill), string(arrowcodec.NullsMask),
}

var absentPolicies = []string{string(arrowcodec.AbsentNull), string(arrowcodec.AbsentFail)}

var unknownPolicies = []string{string(arrowcodec.UnknownMissing), string(arrowcodec.UnknownReject)}
