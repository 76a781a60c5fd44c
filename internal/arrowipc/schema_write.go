package arrowipc

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

type offset = flatbuffers.UOffsetT

// AppendSchema appends the message that starts a stream.
func AppendSchema(dst []byte, fields []*Field, metadata []KeyValue) []byte {
	b := flatbuffers.NewBuilder(1024)
	return appendMessage(dst, b, kindSchema, buildSchema(b, fields, metadata), 0)
}

func buildSchema(b *flatbuffers.Builder, fields []*Field, metadata []KeyValue) offset {
	s := schemaBuilder{Builder: b}
	fieldList := s.fields(fields)
	metadataList := s.metadata(metadata)
	b.StartObject(3)
	b.PrependUOffsetTSlot(schemaFields, fieldList, 0)
	b.PrependUOffsetTSlot(schemaMetadata, metadataList, 0)
	return b.EndObject()
}

type schemaBuilder struct {
	*flatbuffers.Builder
	// dictionaries numbers them as Writer does: depth first, inner before outer.
	dictionaries int64
}

func (s *schemaBuilder) fields(fields []*Field) offset {
	built := make([]offset, len(fields))
	for i, f := range fields {
		built[i] = s.field(f)
	}
	return s.tables(built)
}

func (s *schemaBuilder) tables(built []offset) offset {
	s.StartVector(4, len(built), 4)
	for _, table := range slices.Backward(built) {
		s.PrependUOffsetT(table)
	}
	return s.EndVector(len(built))
}

func (s *schemaBuilder) field(f *Field) offset {
	values := f
	if f.Kind == Dictionary {
		values = f.Values
	}
	name, children, parameters := s.CreateString(f.Name), s.fields(values.Children), s.parameters(values)
	metadata := s.metadata(f.Metadata)
	var encoding offset
	if f.Kind == Dictionary {
		encoding = s.encoding(f)
	}
	s.StartObject(7)
	s.PrependUOffsetTSlot(fieldName, name, 0)
	s.PrependUOffsetTSlot(fieldType, parameters, 0)
	s.PrependUOffsetTSlot(fieldDictionary, encoding, 0)
	s.PrependUOffsetTSlot(fieldChildren, children, 0)
	s.PrependUOffsetTSlot(fieldMetadata, metadata, 0)
	s.PrependBoolSlot(fieldNullable, f.Nullable, false)
	s.PrependByteSlot(fieldKind, byte(values.Kind), 0)
	return s.EndObject()
}

func (s *schemaBuilder) encoding(f *Field) offset {
	index := s.parameters(&Field{Kind: Int, Width: f.Width, Signed: f.Signed})
	s.StartObject(3)
	s.PrependInt64Slot(encodingID, s.dictionaries, 0)
	s.PrependUOffsetTSlot(encodingIndexType, index, 0)
	s.PrependBoolSlot(encodingOrdered, f.ordered, false)
	s.dictionaries++
	return s.EndObject()
}

func (s *schemaBuilder) metadata(entries []KeyValue) offset {
	if len(entries) == 0 {
		return 0
	}
	built := make([]offset, len(entries))
	for i, entry := range entries {
		key, value := s.CreateString(entry.Key), s.CreateString(entry.Value)
		s.StartObject(2)
		s.PrependUOffsetTSlot(0, key, 0)
		s.PrependUOffsetTSlot(1, value, 0)
		built[i] = s.EndObject()
	}
	return s.tables(built)
}

func (s *schemaBuilder) parameters(f *Field) offset {
	// A timestamp's zone and a union's ids both go in slot 1.
	var second offset
	if f.zone != "" {
		second = s.CreateString(f.zone)
	}
	if f.Kind == Union {
		s.StartVector(4, len(f.typeIDs), 4)
		for _, id := range slices.Backward(f.typeIDs) {
			s.PrependInt32(int32(id))
		}
		second = s.EndVector(len(f.typeIDs))
	}

	// The defaults differ by type, so values are written whatever they are.
	const never = -1 << 15
	s.StartObject(3)
	s.PrependUOffsetTSlot(1, second, 0)
	switch f.Kind {
	case Int:
		s.PrependInt32Slot(0, int32(8*f.Width), never)
		s.PrependBoolSlot(1, f.Signed, false)
	case Float:
		s.PrependInt16Slot(0, int16(f.Width/4), never)
	case Decimal:
		s.PrependInt32Slot(0, int32(f.precision), never)
		s.PrependInt32Slot(1, int32(f.scale), never)
		s.PrependInt32Slot(2, int32(8*f.Width), never)
	case Time:
		s.PrependInt32Slot(1, int32(8*f.Width), never)
		fallthrough
	case Date, Timestamp, Duration, Interval:
		s.PrependInt16Slot(0, int16(f.unit), never)
	case FixedBinary:
		s.PrependInt32Slot(0, int32(f.Width), never)
	case FixedList:
		s.PrependInt32Slot(0, int32(f.Size), never)
	case Map:
		s.PrependBoolSlot(0, f.ordered, false)
	case Union:
		if f.dense {
			s.PrependInt16Slot(0, 1, never)
		}
	}
	return s.EndObject()
}
