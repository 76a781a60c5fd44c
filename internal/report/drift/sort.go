package drift

import "math"

// roundAndSort is a radix sort. slices.Sort would take longer than scoring the baseline.
func roundAndSort(numbers []float64) {
	const sign = 1 << 31
	keys, spare := make([]uint32, len(numbers)), make([]uint32, len(numbers))
	for i, number := range numbers {
		// These are in the order of their numbers.
		bits := math.Float32bits(float32(number))
		keys[i] = bits ^ (sign | uint32(int32(bits)>>31))
	}
	for shift := 0; shift < 32; shift += 8 {
		var places [256]int
		for _, key := range keys {
			places[uint8(key>>shift)]++
		}
		start := 0
		for digit, count := range places {
			places[digit] = start
			start += count
		}
		for _, key := range keys {
			spare[places[uint8(key>>shift)]] = key
			places[uint8(key>>shift)]++
		}
		keys, spare = spare, keys
	}
	for i, key := range keys {
		numbers[i] = float64(math.Float32frombits(key ^ (sign | uint32(int32(^key)>>31))))
	}
}
