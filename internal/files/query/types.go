package query

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/volley-inference/volley/internal/table"
)

var be, le = binary.BigEndian, binary.LittleEndian

// decoder appends a value that is not null, as the server has sent it.
type decoder func(to *table.Array, value []byte) error

type columnType struct {
	field  *table.Field
	decode decoder
	format int16
}

// The server's counts start with the year 2000.
const (
	daysTo2000   = 10957
	microsPerDay = int64(24 * time.Hour / time.Microsecond)
)

// namesQuery gives the name of each type, or of its items. The types that are left out come as text.
const namesQuery = `
	SELECT CASE WHEN item.typtype = 'e' THEN 'text' ELSE item.typname::text END, item.oid <> own.oid
	FROM unnest($1::oid[]) WITH ORDINALITY AS wanted(oid, number)
	JOIN pg_catalog.pg_type own ON own.oid = wanted.oid
	JOIN pg_catalog.pg_type item ON item.oid = CASE WHEN own.typcategory = 'A' THEN own.typelem ELSE own.oid END
	ORDER BY number`

func typesOf(ctx context.Context, conn *pgx.Conn, columns []pgconn.FieldDescription) ([]columnType, error) {
	var oids []uint32
	for _, c := range columns {
		oids = append(oids, c.DataTypeOID)
	}
	var types []columnType
	var name string
	var isArray bool
	rows, _ := conn.Query(ctx, namesQuery, oids)
	_, err := pgx.ForEachRow(rows, []any{&name, &isArray}, func() error {
		field, decode := binaryType(name, columns[len(types)].TypeModifier)
		switch {
		case field == nil:
			types = append(types, columnType{table.NewField("", table.Utf8), decodeBytes, pgx.TextFormatCode})
		case isArray:
			types = append(types, columnType{listOf(field), arrayDecoder(decode), pgx.BinaryFormatCode})
		default:
			types = append(types, columnType{field, decode, pgx.BinaryFormatCode})
		}
		return nil
	})
	return types, err
}

// binaryType is nil for a type that is taken as the server spells it.
func binaryType(name string, modifier int32) (*table.Field, decoder) {
	switch name {
	case "bool":
		return table.NewField("", table.Bool), decodeBool
	case "int2":
		return table.NewNumber("", table.Int, 2), decodeNumber
	case "int4":
		return table.NewNumber("", table.Int, 4), decodeNumber
	case "int8":
		return table.NewNumber("", table.Int, 8), decodeNumber
	case "float4":
		return table.NewNumber("", table.Float, 4), decodeNumber
	case "float8":
		return table.NewNumber("", table.Float, 8), decodeNumber
	case "numeric":
		return numericType(modifier)
	case "text", "varchar", "bpchar", "name", "citext":
		return table.NewField("", table.Utf8), decodeBytes
	case "uuid":
		return table.NewField("", table.Utf8), decodeUUID
	case "bytea":
		return table.NewField("", table.Binary), decodeBytes
	case "json", "jsonb":
		return table.NewJSON(""), decodeJSON
	case "date":
		return &table.Field{Kind: table.Date, Width: 4, Nullable: true}, decodeDate
	case "timestamptz":
		return table.NewMoment(""), decodeTimestamp
	case "timestamp":
		return inMicroseconds(table.Timestamp), decodeTimestamp
	case "time":
		return inMicroseconds(table.Time), decodeNumber
	case "interval":
		return inMicroseconds(table.Duration), decodeInterval
	case "vector":
		return listOf(table.NewNumber("", table.Float, 4)), decodeVector
	case "halfvec":
		return listOf(table.NewNumber("", table.Float, 2)), decodeVector
	}
	return nil, nil
}

func inMicroseconds(kind table.Kind) *table.Field {
	f := table.NewMoment("")
	f.Kind = kind
	f.Zone = ""
	return f
}

func listOf(item *table.Field) *table.Field {
	item.Name = "item"
	return table.NewField("", table.List, item)
}

func decodeBool(to *table.Array, value []byte) error {
	to.AppendFixed(value)
	return nil
}

func decodeNumber(to *table.Array, value []byte) error {
	var swapped [4]byte
	switch len(value) {
	case 8:
		to.AppendWord(be.Uint64(value))
	case 4:
		to.AppendFixed(le.AppendUint32(swapped[:0], be.Uint32(value)))
	default:
		to.AppendFixed(le.AppendUint16(swapped[:0], be.Uint16(value)))
	}
	return nil
}

func decodeBytes(to *table.Array, value []byte) error {
	to.AppendBytes(value)
	return nil
}

func decodeUUID(to *table.Array, value []byte) error {
	to.AppendBytes(table.AppendUUID(nil, value))
	return nil
}

func decodeJSON(to *table.Array, value []byte) error {
	const jsonbVersion = "\x01"
	var compact bytes.Buffer
	err := json.Compact(&compact, bytes.TrimPrefix(value, []byte(jsonbVersion)))
	to.AppendBytes(compact.Bytes())
	return err
}

var errInfinite = errors.New("the time is infinite; make it a null with nullif(COLUMN, 'infinity'), or leave it out")

func decodeDate(to *table.Array, value []byte) error {
	days := int32(be.Uint32(value))
	if days == math.MaxInt32 || days == math.MinInt32 {
		return errInfinite
	}
	to.AppendFixed(le.AppendUint32(nil, uint32(days+daysTo2000)))
	return nil
}

func decodeTimestamp(to *table.Array, value []byte) error {
	micros := int64(be.Uint64(value))
	if micros > math.MaxInt64-daysTo2000*microsPerDay || micros == math.MinInt64 {
		return errInfinite
	}
	to.AppendWord(uint64(micros + daysTo2000*microsPerDay))
	return nil
}

func decodeInterval(to *table.Array, value []byte) error {
	micros, days, months := int64(be.Uint64(value)), int32(be.Uint32(value[8:])), be.Uint32(value[12:])
	if months != 0 {
		return errors.New("the interval has months, which have no one length; select extract(epoch FROM COLUMN)")
	}
	if math.Abs(float64(micros)+float64(days)*float64(microsPerDay)) >= math.MaxInt64 {
		return errors.New("the interval is too long; select extract(epoch FROM COLUMN)")
	}
	to.AppendWord(uint64(micros + int64(days)*microsPerDay))
	return nil
}

// decodeVector takes pgvector's length, two spare bytes and the values.
func decodeVector(to *table.Array, value []byte) error {
	items := &to.Children[0]
	for rest := value[4:]; len(rest) > 0; rest = rest[items.Field.Width:] {
		_ = decodeNumber(items, rest[:items.Field.Width])
	}
	to.EndList()
	return nil
}

// arrayDecoder takes a header of 12 bytes and 8 for each dimension, and then each item after its length.
func arrayDecoder(decodeItem decoder) decoder {
	return func(to *table.Array, value []byte) error {
		dimensions := be.Uint32(value)
		if dimensions > 1 {
			return errors.New("the array has several dimensions; select to_jsonb(COLUMN)")
		}
		items := &to.Children[0]
		for rest := value[12+8*dimensions:]; len(rest) > 0; {
			length := int32(be.Uint32(rest))
			rest = rest[4:]
			if length < 0 {
				items.AppendNulls(1)
				continue
			}
			if err := decodeItem(items, rest[:length]); err != nil {
				return err
			}
			rest = rest[length:]
		}
		to.EndList()
		return nil
	}
}
