// Package setting names the settings in messages. A Go program reads the name of
// the field that it has to set, and a user of the command that of the flag.
package setting

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
)

// Setting prints as its name.
type Setting struct{ field, flag string }

var asFlags atomic.Bool

// SpellAsFlags is for a command, which calls it first. It holds for the process,
// as names also go into logs, dead letters and the errors of single rows.
func SpellAsFlags() { asFlags.Store(true) }

func (s Setting) String() string {
	if asFlags.Load() {
		return s.flag
	}
	return s.field
}

// With shows the setting with a value.
func (s Setting) With(value string) string {
	if asFlags.Load() {
		return s.flag + " " + value
	}
	return s.field + " = " + value
}

// For shows the setting with a value for one column, ready to be typed.
func (s Setting) For(column, value string) string {
	if !asFlags.Load() {
		return fmt.Sprintf("Config.Inputs[%q].%s = %s", column, strings.TrimPrefix(s.field, "Config."), value)
	}
	pair := column + "=" + value
	if !plainWord.MatchString(pair) {
		pair = "'" + strings.ReplaceAll(pair, "'", `'\''`) + "'"
	}
	return s.flag + " " + pair
}

var plainWord = regexp.MustCompile(`^\w[\w.=-]*$`)

// The settings of pipeline.Config.
var (
	Name          = Setting{"Config.Name", "--name"}
	Input         = Setting{"Config.Input", "--input"}
	Output        = Setting{"Config.Output", "--output"}
	DeadLetter    = Setting{"Config.DeadLetter", "--dead-letter"}
	MaxDrift      = Setting{"Config.MaxDrift", "--max-drift"}
	Replicas      = Setting{"Config.Replicas", "--replicas"}
	AckWait       = Setting{"Config.AckWait", "--ack-wait"}
	RescoreFrom   = Setting{"Config.Rescore", "--rescore-from"}
	MaxBatchSize  = Setting{"Config.MaxBatchSize", "--max-batch-size"}
	MaxBatchBytes = Setting{"Config.MaxBatchBytes", "--max-batch-bytes"}
	Concurrency   = Setting{"Config.Concurrency", "--concurrency"}
	Timeout       = Setting{"Config.Timeout", "--timeout"}
	Memory        = Setting{"Config.Memory", "--memory"}
	GiveUpAfter   = Setting{"Config.GiveUpAfter", "--give-up-after"}
	Lookup        = Setting{"Config.Lookups", "--lookup"}
	Window        = Setting{"Config.Windows", "--window"}
	Late          = Setting{"Config.Late", "--late"}
	Derive        = Setting{"Config.Derive", "--derive"}
	Where         = Setting{"Config.Where", "--where"}
	Select        = Setting{"Config.Select", "--select"}
	Route         = Setting{"Config.Routes", "--route"}
	Serve         = Setting{"Config.Serve", "--serve"}
	Deadline      = Setting{"Config.Deadline", "--deadline"}
	Canary        = Setting{"Config.Canary", "--canary"}
	CanaryShare   = Setting{"Config.CanaryShare", "--canary-share"}
	OutputFormat  = Setting{"Config.OutputFormat", "--output-format"}
	NATS          = Setting{"Config.JetStream", "--nats"}
	// Domain belongs to the connection, which a program makes itself.
	Domain = Setting{"the JetStream domain", "--nats-domain"}
)

// The settings of arrowcodec.Config.
var (
	Keep            = Setting{"Config.Keep", "--keep"}
	Features        = Setting{"Config.Features", "--features"}
	Rename          = Setting{"Config.Rename", "--rename"}
	Fill            = Setting{"Config.Fill", "--fill"}
	Nulls           = Setting{"Config.Nulls", "--nulls"}
	Absent          = Setting{"Config.Absent", "--absent"}
	Unknown         = Setting{"Config.Unknown", "--unknown"}
	Pad             = Setting{"Config.Pad", "--pad"}
	Inputs          = Setting{"Config.Inputs", "inputs: in the config"}
	MaxMessageBytes = Setting{"Config.MaxMessageBytes", "--memory"}
	// Decimal is field metadata, which the command writes as it reads a file.
	DecimalPoint = Setting{`the field metadata volley.decimal="."`, "--decimal point"}
	DecimalComma = Setting{`volley.decimal=","`, "--decimal comma"}
)

// These say how files are written. Only the command reads any.
var (
	Escapes     = Setting{"--escapes", "--escapes"}
	ColumnNames = Setting{"--column-names", "--column-names"}
)

// The settings of backend.Open.
var (
	Model       = Setting{"the model's address", "--model"}
	Outputs     = Setting{"Options.Outputs", "--outputs"}
	TextOutputs = Setting{"Options.TextOutputs", "--text-outputs"}
	Trees       = Setting{"Options.Trees", "--trees"}
	ContentType = Setting{"Options.ContentType", "--content-type"}
	RowAxis     = Setting{"Options.RowAxis", "--row-axis"}
	ModelConfig = Setting{"Options.ConfigFile", "--model-config"}
	Header      = Setting{"Options.Headers", "--header"}
	ModelCA     = Setting{"Options.CA", "--model-ca"}
	ModelCert   = Setting{"Options.Cert", "--model-cert"}
	ModelKey    = Setting{"Options.Key", "--model-key"}
	ONNXLibrary = Setting{"Options.ONNXLibrary", "--onnx-library"}
	Python      = Setting{"Options.Python", "--python"}
	Add         = Setting{"Options.Add", "--add"}
	Threshold   = Setting{"Options.Threshold", "--threshold"}
	Classes     = Setting{"Options.Classes", "--classes"}
	Reasons     = Setting{"Options.Reasons", "--reasons"}
	ReasonsFor  = Setting{"Options.ReasonsFor", "--reasons-for"}
	Params      = Setting{"Options.Params", "--param"}
	APIKey      = Setting{"Options.APIKey", "VOLLEY_API_KEY"}
	Prompt      = Setting{"Options.Prompt", "--prompt"}
	System      = Setting{"Options.System", "--system"}
	Schema      = Setting{"Options.Schema", "--schema"}
	RequestKey  = Setting{"Options.RequestKey", "--request-key"}
	ResponseKey = Setting{"Options.ResponseKey", "--response-key"}
	Pooling     = Setting{"Options.Pooling", "--pooling"}
	Normalize   = Setting{"Options.Normalize", "--normalize"}
	Truncate    = Setting{"Options.Truncate", "--truncate"}
	MaxLength   = Setting{"Options.MaxLength", "--max-length"}
	PromptName  = Setting{"Options.PromptName", "--prompt-name"}
	Chunk       = Setting{"Options.Chunk", "--chunk"}
	Top         = Setting{"Options.Top", "--top"}
	Logits      = Setting{"Options.Logits", "--logits"}
	ImageFit    = Setting{"Options.ImageFit", "--image-fit"}
	ImageScale  = Setting{"Options.ImageScale", "--image-scale"}
	Files       = Setting{"Options.Files", "--files"}
	Categorized = Setting{"Options.Categorized and Config.Inputs", "inputs: in the config"}
	// MaxReplyBytes follows from --memory in the command.
	MaxReplyBytes = Setting{"Options.MaxReplyBytes", "an eighth of --memory"}
	FileMemory    = Setting{"Options.MaxReplyBytes", "--memory"}
)
