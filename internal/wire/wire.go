// Package wire names what Volley writes into messages and streams. Users store
// these, so none may change its meaning.
package wire

// Format is the version of everything that Volley stores in JetStream.
const Format = "1"

// Message headers.
const (
	HeaderFormat       = "Volley-Format"
	HeaderModel        = "Volley-Model"
	HeaderModelVersion = "Volley-Model-Version"
	HeaderSource       = "Volley-Source"
	HeaderError        = "Volley-Error"
	// HeaderFailed says what a dead letter holds: FailedRows or FailedMessage.
	HeaderFailed = "Volley-Failed"
	// HeaderPart is "2/3" on the second of three parts.
	HeaderPart = "Volley-Part"
	// HeaderBytes is "FROM-TO/TOTAL" on a part that was cut by bytes, not rows.
	HeaderBytes = "Volley-Bytes"
)

// Values of HeaderFailed.
const (
	// FailedRows are rows that the message's result shows as failed.
	FailedRows = "rows"
	// FailedMessage is the original bytes of a message that has no result.
	FailedMessage = "message"
)

// Metadata keys of streams and consumers.
const (
	MetaFormat = "volley.format"
	MetaOutput = "volley.output"
)

// ErrorColumn says why a row failed, and is null for one that was scored.
const ErrorColumn = "_error"

// A text column with this field metadata holds the untyped cells of a CSV file.
// They are read as whatever the model wants, and stay text when they are kept.
const (
	CellsKey   = "volley.cells"
	CellsValue = "text"
)

// Limits on one message.
const (
	MaxRows         = 1 << 20
	MaxDecodedBytes = 64 << 20
)

// Subject is the default subject of a pipeline for "in", "out" or "dead".
func Subject(name, role string) string { return "volley." + name + "." + role }
