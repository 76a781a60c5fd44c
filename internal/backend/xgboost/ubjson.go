package xgboost

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
)

const maxUBJSONDepth = 32

var errUBJSONCutShort = errors.New("the file is cut short")

// ubjson rewrites Universal Binary JSON as text, so that one decoder serves
// both of XGBoost's formats. It stops at its first error.
type ubjson struct {
	rest, text []byte
	err        error
}

func ubjsonToText(data []byte) ([]byte, error) {
	u := ubjson{rest: data}
	u.value(u.take(1)[0], 0)
	return u.text, u.err
}

func (u *ubjson) fail(err error) {
	if u.err == nil {
		u.err = err
	}
	u.rest = nil
}

// take returns zeros after an error.
func (u *ubjson) take(size int) []byte {
	if size > len(u.rest) {
		u.fail(errUBJSONCutShort)
		return make([]byte, 8)
	}
	taken := u.rest[:size]
	u.rest = u.rest[size:]
	return taken
}

func (u *ubjson) skip(marker byte) bool {
	found := len(u.rest) > 0 && u.rest[0] == marker
	if found {
		u.rest = u.rest[1:]
	}
	return found
}

func (u *ubjson) value(marker byte, depth int) {
	switch marker {
	case 'Z':
		u.text = append(u.text, "null"...)
	case 'T', 'F':
		u.text = strconv.AppendBool(u.text, marker == 'T')
	case 'd':
		u.float(float64(math.Float32frombits(binary.BigEndian.Uint32(u.take(4)))), 32)
	case 'D':
		u.float(math.Float64frombits(binary.BigEndian.Uint64(u.take(8))), 64)
	case 'S':
		u.string()
	case '[':
		u.container('[', ']', depth)
	case '{':
		u.container('{', '}', depth)
	default:
		u.text = strconv.AppendInt(u.text, u.integer(marker), 10)
	}
}

// float quotes its number, which lets it be NaN or infinite.
func (u *ubjson) float(value float64, bits int) {
	u.text = append(strconv.AppendFloat(append(u.text, '"'), value, 'g', -1, bits), '"')
}

func (u *ubjson) integer(marker byte) int64 {
	switch marker {
	case 'i':
		return int64(int8(u.take(1)[0]))
	case 'U', 'C':
		return int64(u.take(1)[0])
	case 'I':
		return int64(int16(binary.BigEndian.Uint16(u.take(2))))
	case 'l':
		return int64(int32(binary.BigEndian.Uint32(u.take(4))))
	case 'L':
		return int64(binary.BigEndian.Uint64(u.take(8)))
	}
	u.fail(fmt.Errorf("unexpected UBJSON marker %q", marker))
	return 0
}

// length is of things that take a byte or more each.
func (u *ubjson) length() int {
	length := u.integer(u.take(1)[0])
	if length < 0 || length > int64(len(u.rest)) {
		u.fail(errUBJSONCutShort)
		return 0
	}
	return int(length)
}

func (u *ubjson) string() {
	quoted, _ := json.Marshal(string(u.take(u.length())))
	u.text = append(u.text, quoted...)
}

func (u *ubjson) container(opening, closing byte, depth int) {
	var itemType byte
	count := -1
	if u.skip('$') {
		itemType = u.take(1)[0]
	}
	if u.skip('#') {
		count = u.length()
	}
	if depth > maxUBJSONDepth || itemType == 'Z' || itemType == 'T' || itemType == 'F' {
		u.fail(errors.New("its UBJSON is not as XGBoost writes it"))
	}
	u.text = append(u.text, opening)
	for i := 0; u.err == nil && i != count && (count >= 0 || !u.skip(closing)); i++ {
		if i > 0 {
			u.text = append(u.text, ',')
		}
		if opening == '{' {
			u.string()
			u.text = append(u.text, ':')
		}
		marker := itemType
		if marker == 0 {
			marker = u.take(1)[0]
		}
		u.value(marker, depth+1)
	}
	u.text = append(u.text, closing)
}
