// Package hook carries unexported methods of arrowcodec to package tablecodec. It
// cannot name their types, as arrowcodec imports it.
package hook

// Package arrowcodec sets these as it is initialized.
var Bind, FillResult, OpenColumns, Tensors, Unknown any
