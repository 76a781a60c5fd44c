package ipc

import (
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/volley-inference/volley/internal/table"
)

type offset = flatbuffers.UOffsetT

// AppendSchema appends the message that starts a stream.
func AppendSchema(dst []byte, fields []*table.Field, metadata []table.KeyValue) []byte {
	b := flatbuffers.NewBuilder(1024)
	return appendMessage(dst, b, kindSchema, buildSchema(b, fields, metadata), 0)
}

func buildSchema(b *flatbuffers.Builder, fields []*table.Field, metadata []table.KeyValue) offset {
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

func (s *schemaBuilder) fields(fields []*table.Field) offset {
	built := make([]offset, len(fields))
	for i, f := range fields {
		built[i] = s.field(f)
	}
	return s.tables(built)
}

func (s *schemaBuilder) tables(built []offset) offset {
	s.StartVector(4, len(built), 4)
	for _, one := range slices.Backward(built) {
		s.PrependUOffsetT(one)
	}
	return s.EndVector(len(built))
}

func (s *schemaBuilder) field(f *table.Field) offset {
	values := f
	if f.Kind == table.Dictionary {
		values = f.Values
	}
	name := s.CreateString(f.Name)
	children := s.fields(values.Children)
	parameters := s.parameters(values)
	metadata := s.metadata(f.Metadata)
	var encoding offset
	if f.Kind == table.Dictionary {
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

func (s *schemaBuilder) encoding(f *table.Field) offset {
	index := s.parameters(&table.Field{Kind: table.Int, Width: f.Width, Signed: f.Signed})
	s.StartObject(3)
	s.PrependInt64Slot(encodingID, s.dictionaries, 0)
	s.PrependUOffsetTSlot(encodingIndexType, index, 0)
	s.PrependBoolSlot(encodingOrdered, f.Ordered, false)
	s.dictionaries++
	return s.EndObject()
}

func (s *schemaBuilder) metadata(entries []table.KeyValue) offset {
	if len(entries) == 0 {
		return 0
	}
	built := make([]offset, len(entries))
	for i, entry := range entries {
		key := s.CreateString(entry.Key)
		value := s.CreateString(entry.Value)
		s.StartObject(2)
		s.PrependUOffsetTSlot(0, key, 0)
		s.PrependUOffsetTSlot(1, value, 0)
		built[i] = s.EndObject()
	}
	return s.tables(built)
}

func (s *schemaBuilder) parameters(f *table.Field) offset {
	// A timestamp's zone and a union's ids both go in slot 1.
	var second offset
	if f.Zone != "" {
		second = s.CreateString(f.Zone)
	}
	if f.Kind == table.Union {
		s.StartVector(4, len(f.TypeIDs), 4)
		for _, id := range slices.Backward(f.TypeIDs) {
			s.PrependInt32(int32(id))
		}
		second = s.EndVector(len(f.TypeIDs))
	}

	// The defaults differ by type, so values are written whatever they are.
	const never = -1 << 15
	s.StartObject(3)
	s.PrependUOffsetTSlot(1, second, 0)
	switch f.Kind {
	case table.Int:
		s.PrependInt32Slot(0, int32(8*f.Width), never)
		s.PrependBoolSlot(1, f.Signed, false)
	case table.Float:
		s.PrependInt16Slot(0, int16(f.Width/4), never)
	case table.Decimal:
		s.PrependInt32Slot(0, int32(f.Precision), never)
		s.PrependInt32Slot(1, int32(f.Scale), never)
		s.PrependInt32Slot(2, int32(8*f.Width), never)
	case table.Time:
		s.PrependInt32Slot(1, int32(8*f.Width), never)
		fallthrough
	case table.Date, table.Timestamp, table.Duration, table.Interval:
		s.PrependInt16Slot(0, int16(f.Unit), never)
	case table.FixedBinary:
		s.PrependInt32Slot(0, int32(f.Width), never)
	case table.FixedList:
		s.PrependInt32Slot(0, int32(f.Size), never)
	case table.Map:
		s.PrependBoolSlot(0, f.Ordered, false)
	case table.Union:
		if f.Dense {
			s.PrependInt16Slot(0, 1, never)
		}
	}
	return s.EndObject()
}
