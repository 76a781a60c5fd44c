package lookup

import (
	"sync"
	"time"
)

// cache keeps the values that were found. When half of its room is full, it drops the older half.
// A nil cache keeps nothing.
type cache struct {
	lifetime time.Duration
	maxBytes int

	mu           sync.Mutex
	newer, older map[string]*cached
	newerBytes   int
}

type cached struct {
	Entry
	fetched time.Time
}

func newCache(lifetime time.Duration, maxBytes int) *cache {
	if lifetime == 0 {
		return nil
	}
	return &cache{lifetime: lifetime, maxBytes: maxBytes, newer: map[string]*cached{}}
}

// get returns an entry that must not be changed, or nil.
func (c *cache) get(key string, now time.Time) *Entry {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.newer[key]
	if found == nil {
		found = c.older[key]
	}
	if found == nil || now.Sub(found.fetched) >= c.lifetime {
		return nil
	}
	return &found.Entry
}

// put leaves out the keys that are not there, so that a new entity is found at once.
func (c *cache) put(keys []string, entries []Entry, fetched time.Time) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, entry := range entries {
		if entry.Value == nil {
			continue
		}
		if c.newerBytes > c.maxBytes/2 {
			c.older = c.newer
			c.newer = map[string]*cached{}
			c.newerBytes = 0
		}
		c.newer[keys[i]] = &cached{entry, fetched}
		c.newerBytes += len(keys[i]) + cap(entry.Value) + 2*entryCost
	}
}
