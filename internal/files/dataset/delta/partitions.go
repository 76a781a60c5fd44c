package delta

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/volley-inference/volley/internal/files"
	"github.com/volley-inference/volley/internal/report/errtext"
	"github.com/volley-inference/volley/internal/table"
)

// column is one of the table's. A file lacks those of its partition, and those that
// were added after it was written.
type column struct {
	field       *table.Field
	isPartition bool
}

func (m *metaData) columns() (columns []column, err error) {
	var schema struct {
		Fields []struct {
			Name string
			Type any
		}
	}
	if err := json.Unmarshal([]byte(m.SchemaString), &schema); err != nil {
		return nil, fmt.Errorf("the schema of this Delta table is damaged: %w", err)
	}
	for _, f := range schema.Fields {
		name, _ := f.Type.(string)
		c := column{fieldOf(name), slices.Contains(m.PartitionColumns, f.Name)}
		c.field.Name = f.Name
		columns = append(columns, c)
	}
	return columns, nil
}

// fieldOf gives the null type for what is nested.
func fieldOf(name string) *table.Field {
	widths := map[string]int{"byte": 1, "short": 2, "integer": 4, "long": 8, "float": 4, "double": 8}
	switch name {
	case "byte", "short", "integer", "long":
		return table.NewNumber("", table.Int, widths[name])
	case "float", "double":
		return table.NewNumber("", table.Float, widths[name])
	case "string":
		return table.NewField("", table.Utf8)
	case "boolean":
		return table.NewField("", table.Bool)
	case "date":
		return &table.Field{Nullable: true, Kind: table.Date, Width: 4}
	case "timestamp":
		return table.NewMoment("")
	case "timestamp_ntz":
		f := table.NewMoment("")
		f.Zone = ""
		return f
	}
	f := &table.Field{Nullable: true, Kind: table.Decimal, Width: 16}
	_, err := fmt.Sscanf(name, "decimal(%d,%d)", &f.Precision, &f.Scale)
	if err == nil && f.Scale >= 0 && f.Scale <= 38 {
		return f
	}
	return table.NewField("", table.Null)
}

// partitionsOf has every column. Each stands in only if the file lacks it.
func partitionsOf(file *dataFile, columns []column) (partitions []files.Partition, err error) {
	for _, c := range columns {
		p := files.Partition{Name: c.field.Name, Typed: &table.Array{}}
		p.Typed.Reset(c.field)
		if text := file.PartitionValues[p.Name]; c.isPartition && text != nil {
			p.Value = *text
		}
		p.Null = p.Value == ""
		if p.Null {
			p.Typed.AppendNulls(1)
		} else if appendValue(p.Typed, p.Value) != nil {
			return nil, unsupported(fmt.Sprintf("the value %s for the partition %q", errtext.Quote(p.Value), p.Name))
		}
		partitions = append(partitions, p)
	}
	return partitions, nil
}

func appendValue(a *table.Array, text string) error {
	switch a.Field.Kind {
	case table.Utf8:
		a.AppendBytes([]byte(text))
		return nil
	case table.Decimal:
		return appendDecimal(a, text)
	default:
		bits, err := parseBits(a.Field, text)
		if err == nil {
			a.AppendFixed(binary.LittleEndian.AppendUint64(nil, bits)[:max(1, a.Field.Width)])
		}
		return err
	}
}

func parseBits(f *table.Field, text string) (uint64, error) {
	switch {
	case f.Kind == table.Int:
		value, err := strconv.ParseInt(text, 10, 8*f.Width)
		return uint64(value), err
	case f.Kind == table.Float && f.Width == 4:
		value, err := strconv.ParseFloat(text, 32)
		return uint64(math.Float32bits(float32(value))), err
	case f.Kind == table.Float:
		value, err := strconv.ParseFloat(text, 64)
		return math.Float64bits(value), err
	case f.Kind == table.Bool && text == "true":
		return 1, nil
	case f.Kind == table.Bool && text == "false":
		return 0, nil
	case f.Kind == table.Date:
		day, err := time.Parse(time.DateOnly, text)
		return uint64(day.Unix() / (24 * 60 * 60)), err
	case f.Kind == table.Timestamp:
		moment, err := time.Parse(time.RFC3339, text)
		if err != nil {
			// The log does not say in which zone its writer was.
			moment, err = time.Parse(time.DateTime, text)
		}
		return uint64(moment.UnixMicro()), err
	}
	return 0, errors.ErrUnsupported
}

func appendDecimal(a *table.Array, text string) error {
	value, isNumber := new(big.Rat).SetString(text)
	if !isNumber {
		return errors.ErrUnsupported
	}
	value.Mul(value, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(a.Field.Scale)), nil)))
	if !value.IsInt() || value.Num().BitLen() > 127 {
		return errors.ErrUnsupported
	}
	stored := new(big.Int).Mod(value.Num(), new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))
	slices.Reverse(stored)
	a.AppendFixed(stored)
	return nil
}
