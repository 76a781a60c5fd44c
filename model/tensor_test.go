package model

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestTensorDataIsLittleEndian(t *testing.T) {
	tensor := NewTensor("x", []int16{1, -2, 3, 4}, 2, 2)
	if want := []byte{1, 0, 0xfe, 0xff, 3, 0, 4, 0}; tensor.Type != Int16 || !bytes.Equal(tensor.Data, want) {
		t.Fatalf("got %s %v", tensor.Type, tensor.Data)
	}
	if got := Values[int16](tensor); !slices.Equal(got, []int16{1, -2, 3, 4}) {
		t.Fatalf("got %v", got)
	}
}

func TestValuesRefusesAnotherType(t *testing.T) {
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, `"x" holds int32, not float32`) {
			t.Fatalf("got %q", message)
		}
	}()
	Values[float32](NewTensor("x", []int32{1}))
}

func TestTextTensorKeepsEmptyValues(t *testing.T) {
	tensor := NewTextTensor("x", []string{"ab", "", "é"})
	if got := string(bytes.Join([][]byte{tensor.Bytes(0), tensor.Bytes(1), tensor.Bytes(2)}, []byte("|"))); got != "ab||é" {
		t.Fatalf("got %q", got)
	}
}
