package format

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// handlerOf is empty for an ending, such as ".csv", that no format has.
func handlerOf(ending string) handler {
	name := strings.TrimPrefix(ending, ".")
	for _, h := range formats {
		if name == string(h.name) || slices.Contains(h.endings, name) {
			return h
		}
	}
	return handler{}
}

// IsBinary reports whether a file of the format stores the type of each column.
func (f Format) IsBinary() bool { return handlerOf(string(f)).magic != "" }

func splitEnding(name string) (ending, compression string) {
	name = strings.ToLower(name)
	ending = path.Ext(name)
	if ending == ".gz" || ending == ".zst" {
		return path.Ext(strings.TrimSuffix(name, ending)), ending
	}
	return ending, ""
}

func formatOf(name string) Format {
	ending, _ := splitEnding(name)
	return handlerOf(ending).name
}

// IsTable reports whether a name in a folder is that of a table. Spark ends its
// JSON Lines in .json.
func IsTable(name string) bool {
	ending, _ := splitEnding(name)
	return formatOf(name) != "" || ending == ".json"
}

// Kind is a format and its compression.
type Kind struct {
	Format      Format
	Compression string
}

// KindOf reads the ending of a name, such as "scores.csv.gz".
func KindOf(name string) (Kind, error) {
	ending, compression := splitEnding(name)
	kind := Kind{handlerOf(ending).name, compression}
	switch {
	case kind.Format == "":
		var names []string
		for _, h := range formats {
			names = append(names, string(h.name))
		}
		return kind, fmt.Errorf("%q names no format; use %s or %s",
			strings.TrimPrefix(name, "."), strings.Join(names[:len(names)-1], ", "), names[len(names)-1])
	case compression != "" && handlerOf(ending).readAt != nil:
		return kind, fmt.Errorf("%s cannot be read inside %s; leave that ending out", kind.Format, compression)
	}
	return kind, nil
}

// IsText reports whether the bytes can be shown on a terminal.
func (k Kind) IsText() bool { return !k.Format.IsBinary() && k.Compression == "" }
