// Package hook carries unexported methods of arrowcodec to package tablecodec. It
// cannot name their types, as arrowcodec imports it.
package hook

// Package arrowcodec sets these as it is initialized.
var AbsentFrom, Bind, ExpectedKeys, Explain, FillResult, MissedFeatures, OpenColumns, Outputs, Tensors, Unknown any
