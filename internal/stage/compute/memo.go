package compute

import "sync"

const maxRemembered = 256

// Memo remembers what follows from a schema, so that like tables keep sharing theirs. The zero value is
// empty, and safe for concurrent use.
type Memo[K comparable, V any] struct {
	mu    sync.Mutex
	known map[K]V
}

// Get calls compute for a key that is new.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, isKnown := m.known[key]
	if isKnown {
		return value
	}
	if m.known == nil || len(m.known) >= maxRemembered {
		m.known = map[K]V{}
	}
	value = compute()
	m.known[key] = value
	return value
}
