package ipc

import (
	"encoding/binary"

	"github.com/volley-inference/volley/internal/table"
)

var le = binary.LittleEndian

// flatTable is a bounds-checked view of a FlatBuffers table, the encoding of Arrow's
// headers. The zero table stands for an absent one, and has only defaults.
type flatTable struct {
	buf     []byte
	pos     int
	offsets []byte
}

func slice(buf []byte, pos, size int) []byte {
	if pos < 0 || size < 0 || pos > len(buf) || size > len(buf)-pos {
		table.Fail("a header is damaged: it points outside itself")
	}
	return buf[pos : pos+size : pos+size]
}

func follow(buf []byte, pos int) int {
	return pos + int(le.Uint32(slice(buf, pos, 4)))
}

func tableAt(buf []byte, pos int) flatTable {
	vtable := pos - int(int32(le.Uint32(slice(buf, pos, 4))))
	size := int(le.Uint16(slice(buf, vtable, 2)))
	return flatTable{buf: buf, pos: pos, offsets: slice(buf, vtable+4, size-4)}
}

func rootTable(buf []byte) flatTable { return tableAt(buf, follow(buf, 0)) }

func (t flatTable) present() bool { return t.buf != nil }

// locate returns the position of a field, or 0 if the table lacks it.
func (t flatTable) locate(slot int) int {
	if 2*slot+2 > len(t.offsets) {
		return 0
	}
	if offset := int(le.Uint16(t.offsets[2*slot:])); offset != 0 {
		return t.pos + offset
	}
	return 0
}

func (t flatTable) int(slot, size, absent int) int {
	pos := t.locate(slot)
	if pos == 0 {
		return absent
	}
	return int(table.SignedAt(slice(t.buf, pos, size), size, 0))
}

func (t flatTable) bool(slot int) bool { return t.int(slot, 1, 0) != 0 }

func (t flatTable) child(slot int) flatTable {
	pos := t.locate(slot)
	if pos == 0 {
		return flatTable{}
	}
	return tableAt(t.buf, follow(t.buf, pos))
}

// vector returns the bytes of a vector's items, which are size bytes each.
func (t flatTable) vector(slot, size int) []byte {
	pos := t.locate(slot)
	if pos == 0 {
		return nil
	}
	start := follow(t.buf, pos)
	return slice(t.buf, start+4, size*int(le.Uint32(slice(t.buf, start, 4))))
}

func (t flatTable) tables(slot int) flatTables {
	pos := t.locate(slot)
	if pos == 0 {
		return flatTables{}
	}
	return tablesAt(t.buf, follow(t.buf, pos))
}

// flatTables is a vector of tables. It starts with its length, at pos.
type flatTables struct {
	buf        []byte
	pos, count int
}

func tablesAt(buf []byte, pos int) flatTables {
	count := int(le.Uint32(slice(buf, pos, 4)))
	slice(buf, pos+4, 4*count)
	return flatTables{buf, pos, count}
}

func (v flatTables) at(i int) flatTable { return tableAt(v.buf, follow(v.buf, v.pos+4+4*i)) }
