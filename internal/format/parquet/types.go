package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/volley-inference/volley/internal/table"
)

// The values of table.Field.Unit.
const milliseconds, microseconds, nanoseconds = 1, 2, 3

// fieldOf gives the type of a leaf.
func fieldOf(e *element) (*table.Field, error) {
	physical := e.Type.V
	if physical == format.FixedLenByteArray && (e.TypeLength.V < 1 || e.TypeLength.V > maxPageBytes) {
		return nil, errSchema
	}
	switch logical := e.logicalType().(type) {
	case *format.NullType:
		return table.NewField("", table.Null), nil
	case *format.DecimalType:
		return decimalField(logical, physical)
	case *format.IntType:
		if width := int(logical.BitWidth) / 8; holdsInteger(physical, width) {
			return &table.Field{Kind: table.Int, Width: width, Signed: logical.IsSigned}, nil
		}
	case *format.DateType:
		if physical == format.Int32 {
			return &table.Field{Kind: table.Date, Width: 4}, nil
		}
	case *format.TimeType:
		if unit := unitOf(logical.Unit); holdsTime(physical, unit) {
			f := &table.Field{Kind: table.Time, Width: physicalWidths[physical], Unit: unit}
			keepAnnotation(f, e)
			return f, nil
		}
	case *format.TimestampType:
		if unit := unitOf(logical.Unit); physical == format.Int64 && unit != 0 {
			return timestampField(unit, logical.IsAdjustedToUTC), nil
		}
	case *format.Float16Type:
		if physical == format.FixedLenByteArray && e.TypeLength.V == 2 {
			return table.NewNumber("", table.Float, 2), nil
		}
	default:
		return plainField(e)
	}
	return nil, fmt.Errorf("its type, %s, cannot be stored as %s", e.logicalType(), physical)
}

var physicalWidths = map[format.Type]int{
	format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8,
}

func holdsInteger(physical format.Type, width int) bool {
	isNarrow := width == 1 || width == 2 || width == 4
	return physical == format.Int64 && width == 8 || physical == format.Int32 && isNarrow
}

func holdsTime(physical format.Type, unit int) bool {
	return physical == format.Int32 && unit == milliseconds || physical == format.Int64 && unit > milliseconds
}

// unitOf is 0 for a unit that is not known.
func unitOf(unit format.TimeUnit) int {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return milliseconds
	case *format.MicroSeconds:
		return microseconds
	case *format.NanoSeconds:
		return nanoseconds
	}
	return 0
}

func timestampField(unit int, isUTC bool) *table.Field {
	f := table.NewField("", table.Timestamp)
	f.Unit = unit
	if isUTC {
		f.Zone = "UTC"
	}
	return f
}

const maxDigitsIn128Bits, maxDigitsIn256Bits = 38, 76

func decimalField(logical *format.DecimalType, physical format.Type) (*table.Field, error) {
	f := &table.Field{Kind: table.Decimal, Width: 16, Precision: int(logical.Precision), Scale: int(logical.Scale)}
	if f.Precision > maxDigitsIn128Bits {
		f.Width = 32
	}
	isInteger := physical == format.Int32 || physical == format.Int64
	isBytes := physical == format.ByteArray || physical == format.FixedLenByteArray
	hasDigits := f.Precision >= 1 && f.Precision <= maxDigitsIn256Bits && f.Scale >= 0 && f.Scale <= f.Precision
	if !isInteger && !isBytes || !hasDigits {
		return nil, fmt.Errorf("it is %s, and a decimal may have 1 to %d digits", logical, maxDigitsIn256Bits)
	}
	return f, nil
}

// plainField is for the types whose values are as they are stored.
func plainField(e *element) (*table.Field, error) {
	switch physical := e.Type.V; physical {
	case format.Boolean:
		return table.NewField("", table.Bool), nil
	case format.Int32, format.Int64:
		return table.NewNumber("", table.Int, physicalWidths[physical]), nil
	case format.Int96:
		// See describeInt96.
		return timestampField(microseconds, false), nil
	case format.Float, format.Double:
		return table.NewNumber("", table.Float, physicalWidths[physical]), nil
	case format.FixedLenByteArray:
		return fixedBytesField(e), nil
	case format.ByteArray:
		return bytesField(e), nil
	}
	return nil, errors.New("its type is damaged")
}

func fixedBytesField(e *element) *table.Field {
	f := &table.Field{Kind: table.FixedBinary, Width: int(e.TypeLength.V)}
	if _, isUUID := e.LogicalType.Value.(*format.UUIDType); isUUID && f.Width == 16 {
		nameExtension(f, uuidExtension)
	} else if e.isConverted(deprecated.Interval) {
		keepAnnotation(f, e)
	}
	return f
}

func bytesField(e *element) *table.Field {
	f := table.NewField("", table.Utf8)
	switch e.logicalType().(type) {
	case *format.StringType:
	case *format.JsonType:
		nameExtension(f, jsonExtension)
	case *format.EnumType:
		keepAnnotation(f, e)
	case nil:
		f.Kind = table.Binary
	default:
		f.Kind = table.Binary
		keepAnnotation(f, e)
	}
	return f
}

// logicalType also reads the converted types, which are all that older writers give.
func (e *element) logicalType() format.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.isConverted(deprecated.Decimal):
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return convertedTypes[e.ConvertedType.V]
}

var (
	inMillis = format.TimeUnit{Value: &format.MilliSeconds{}}
	inMicros = format.TimeUnit{Value: &format.MicroSeconds{}}
)

var convertedTypes = map[deprecated.ConvertedType]format.LogicalTypeValue{
	deprecated.UTF8:            &format.StringType{},
	deprecated.Enum:            &format.EnumType{},
	deprecated.Json:            &format.JsonType{},
	deprecated.Bson:            &format.BsonType{},
	deprecated.Date:            &format.DateType{},
	deprecated.TimeMillis:      &format.TimeType{IsAdjustedToUTC: true, Unit: inMillis},
	deprecated.TimeMicros:      &format.TimeType{IsAdjustedToUTC: true, Unit: inMicros},
	deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: inMillis},
	deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: inMicros},
	deprecated.Int8:            &format.IntType{BitWidth: 8, IsSigned: true},
	deprecated.Int16:           &format.IntType{BitWidth: 16, IsSigned: true},
	deprecated.Int32:           &format.IntType{BitWidth: 32, IsSigned: true},
	deprecated.Int64:           &format.IntType{BitWidth: 64, IsSigned: true},
	deprecated.Uint8:           &format.IntType{BitWidth: 8},
	deprecated.Uint16:          &format.IntType{BitWidth: 16},
	deprecated.Uint32:          &format.IntType{BitWidth: 32},
	deprecated.Uint64:          &format.IntType{BitWidth: 64},
}
