package arrowipc

import "encoding/binary"

var le = binary.LittleEndian

// table is a bounds-checked view of a FlatBuffers table, the encoding of Arrow's
// headers. The zero table stands for an absent one, and has only defaults.
type table struct {
	buf     []byte
	pos     int
	offsets []byte
}

func slice(buf []byte, pos, size int) []byte {
	if pos < 0 || size < 0 || pos > len(buf) || size > len(buf)-pos {
		fail("a header is damaged: it points outside itself")
	}
	return buf[pos : pos+size : pos+size]
}

func follow(buf []byte, pos int) int {
	return pos + int(le.Uint32(slice(buf, pos, 4)))
}

func tableAt(buf []byte, pos int) table {
	vtable := pos - int(int32(le.Uint32(slice(buf, pos, 4))))
	size := int(le.Uint16(slice(buf, vtable, 2)))
	return table{buf: buf, pos: pos, offsets: slice(buf, vtable+4, size-4)}
}

func rootTable(buf []byte) table { return tableAt(buf, follow(buf, 0)) }

func (t table) present() bool { return t.buf != nil }

// locate returns the position of a field, or 0 if the table lacks it.
func (t table) locate(slot int) int {
	if 2*slot+2 > len(t.offsets) {
		return 0
	}
	if offset := int(le.Uint16(t.offsets[2*slot:])); offset != 0 {
		return t.pos + offset
	}
	return 0
}

func (t table) int(slot, size, absent int) int {
	pos := t.locate(slot)
	if pos == 0 {
		return absent
	}
	return int(signedAt(slice(t.buf, pos, size), size, 0))
}

func (t table) bool(slot int) bool { return t.int(slot, 1, 0) != 0 }

func (t table) child(slot int) table {
	pos := t.locate(slot)
	if pos == 0 {
		return table{}
	}
	return tableAt(t.buf, follow(t.buf, pos))
}

// vector returns the bytes of a vector's items, which are size bytes each.
func (t table) vector(slot, size int) []byte {
	pos := t.locate(slot)
	if pos == 0 {
		return nil
	}
	start := follow(t.buf, pos)
	return slice(t.buf, start+4, size*int(le.Uint32(slice(t.buf, start, 4))))
}

func (t table) tables(slot int) tables {
	pos := t.locate(slot)
	if pos == 0 {
		return tables{}
	}
	return tablesAt(t.buf, follow(t.buf, pos))
}

// tables is a vector of tables. It starts with its length, at pos.
type tables struct {
	buf        []byte
	pos, count int
}

func tablesAt(buf []byte, pos int) tables {
	count := int(le.Uint32(slice(buf, pos, 4)))
	slice(buf, pos+4, 4*count)
	return tables{buf, pos, count}
}

func (v tables) at(i int) table { return tableAt(v.buf, follow(v.buf, v.pos+4+4*i)) }

func signedAt(buf []byte, width, i int) int64 {
	switch width {
	case 4:
		return int64(int32(le.Uint32(buf[4*i:])))
	case 8:
		return int64(le.Uint64(buf[8*i:]))
	case 2:
		return int64(int16(le.Uint16(buf[2*i:])))
	default:
		return int64(int8(buf[i]))
	}
}

func unsignedAt(buf []byte, width, i int) uint64 {
	return uint64(signedAt(buf, width, i)) & (^uint64(0) >> (64 - 8*width))
}

// appendInt appends the low width bytes of value.
func appendInt(buf []byte, width, value int) []byte {
	if width == 4 {
		return le.AppendUint32(buf, uint32(value))
	}
	return le.AppendUint64(buf, uint64(value))[:len(buf)+width]
}
