// Package wire names what Volley writes into messages and streams. Users store
// these, so none may change its meaning.
package wire

import (
	"fmt"
	"strings"
)

// Format is the version of everything that Volley stores in JetStream.
const Format = "1"

// Message headers.
const (
	HeaderFormat       = "Volley-Format"
	HeaderModel        = "Volley-Model"
	HeaderModelVersion = "Volley-Model-Version"
	// HeaderRole says which model has answered in a pipeline with a canary: main or canary.
	HeaderRole   = "Volley-Model-Role"
	HeaderSource = "Volley-Source"
	HeaderError  = "Volley-Error"
	// HeaderSubject is the subject on which a dead letter's message arrived.
	HeaderSubject = "Volley-Subject"
	// HeaderFailed says what a dead letter holds: FailedRows, FailedMessage or FailedLost.
	HeaderFailed = "Volley-Failed"
	// HeaderFirst keeps the place in the input of a dead letter's rows, through its replay.
	HeaderFirst = "Volley-First"
	// HeaderPart is "2/3" on the second of three parts.
	HeaderPart = "Volley-Part"
	// HeaderBytes is "FROM-TO/TOTAL" on a part that was cut by bytes, not rows.
	HeaderBytes = "Volley-Bytes"
)

// HeaderJob marks a message that a job waits for. It is not reserved, so that workers carry it to the result.
const HeaderJob = "Score-Job"

// IsReservedHeader reports whether a header is NATS's or Volley's, and so is not
// carried from one message to the next.
func IsReservedHeader(key string) bool {
	prefix, _, found := strings.Cut(key, "-")
	return found && (strings.EqualFold(prefix, "Nats") || strings.EqualFold(prefix, "Volley"))
}

// ParsePart reads HeaderPart. A message without it is part 1 of 1.
func ParsePart(header string) (part, parts int) {
	if header == "" {
		return 1, 1
	}
	if _, err := fmt.Sscanf(header, "%d/%d", &part, &parts); err != nil || part < 1 || part > parts {
		return 1, 1
	}
	return part, parts
}

// Values of HeaderFailed.
const (
	// FailedRows are rows that the message's result shows as failed.
	FailedRows = "rows"
	// FailedMessage is the original bytes of a message that has no result.
	FailedMessage = "message"
	// FailedLost holds nothing. It tells of input that the broker has removed unscored.
	FailedLost = "lost"
)

// Metadata keys of streams and consumers.
const (
	MetaFormat     = "volley.format"
	MetaOutput     = "volley.output"
	MetaDeadLetter = "volley.dead_letter"
	// MetaUntil is the last sequence that a rescoring consumer scores.
	MetaUntil = "volley.until"
	// MetaMark is how far a consumer has got, and MetaScope tells it from an earlier one of its name.
	MetaMark  = "volley.mark"
	MetaScope = "volley.scope"
)

// ErrorColumn says why a row failed, and is null for one that was scored.
const ErrorColumn = "_error"

// OutputKey is field metadata that names the model's output behind a column.
const OutputKey = "volley.output"

// RowColumn says which input row a decoupled model's answer is for. It has
// field metadata under RowKey, which tells it from a user's column of that name.
const (
	RowColumn = "_row"
	RowKey    = "volley.row"
)

// The sinks that store rows add these columns. The first three tell a row from
// any other, and put rows in the order of the input.
const (
	SourceTimeColumn     = "_source_time"
	SourceSequenceColumn = "_source_sequence"
	SourceRowColumn      = "_source_row"
	ModelVersionColumn   = "_model_version"
)

// A text column with this field metadata holds the untyped cells of a CSV file.
// They are read as whatever the model wants, and stay text when they are kept.
const (
	CellsKey   = "volley.cells"
	CellsValue = "text"
	// CellsQuoted marks JSON strings, which are read as cells only by a model
	// that does not want text.
	CellsQuoted = "quoted"
	// DecimalKey says how the cells write a decimal mark: "." or ",", or "?" if
	// it could be either. Without it, a point is decimal and a comma in doubt.
	DecimalKey = "volley.decimal"
	// OnlyDecimalKey, if "true", makes a cell with the other mark fail its row.
	OnlyDecimalKey = "volley.decimal_only"
	// LettersKey, if "true", says that t and f are true and false.
	LettersKey = "volley.letters"
)

// In a stored JSON value, these list the keys whose texts stand for bytes, and those that are a CSV file's cells.
const BinaryKey, CellsListKey = "_binary", "_cells"

// CellsComment says the latter of a column in PostgreSQL.
const CellsComment = CellsKey + "=" + CellsValue

// ShadowKey is field metadata that names the column of which this is the shadow model's.
const ShadowKey = "volley.shadow"

// HadNaNKey, if "true" in the metadata of a text column, says that its nulls were NaN in
// the pandas frame that it was written from.
const HadNaNKey = "volley.had_nan"

// Int96Key marks times that a Parquet file has as INT96, which pandas reads in nanoseconds.
// Its value is the zone that pandas gives them, or "naive".
const Int96Key = "volley.int96"

// SecondClassKey, on an output that is one of two classes, names the one whose probability comes second.
const SecondClassKey = "volley.second_class"

// PandasTypeKey names the nullable type, such as Int64, that pandas had for a column.
const PandasTypeKey = "volley.pandas_type"

// The columns of a typed data frame have these in their metadata, if the user has chosen:
// the name of a type, and a null policy.
const (
	TypeKey  = "volley.type"
	NullsKey = "volley.nulls"
)

// A job's output says what scored it.
const (
	MetaModel        = "volley.model"
	MetaModelVersion = "volley.model_version"
	MetaVersion      = "volley.version"
)

// Limits on one message.
const (
	MaxRows         = 1 << 20
	MaxDecodedBytes = 64 << 20
	// MaxHeaderBytes is JetStream's own limit.
	MaxHeaderBytes = 64 << 10
)

// Subject is the default subject of a pipeline for "in", "out" or "dead".
func Subject(name, role string) string { return "volley." + name + "." + role }
