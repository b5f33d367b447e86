package v1alpha1

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/signalbox-dev/signalbox/pkg/core/circuit"
	"github.com/signalbox-dev/signalbox/pkg/core/text"
)

// MaxKeyInStatus is how many bytes of a key status shows.
const MaxKeyInStatus = 256

// KeyInStatus returns a key as status writes it. One that is cut ends in a digest of the whole.
func KeyInStatus(key string) string {
	written := text.QuoteKey(key)
	if len(written) <= MaxKeyInStatus {
		return written
	}
	sum := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s...#%x", strings.ToValidUTF8(written[:MaxKeyInStatus], ""), sum[:4])
}

// KeyToReset returns the key that a value of ResetKeyAnnotation names.
func KeyToReset(value string) string {
	if _, key, found := strings.Cut(value, " "); found {
		value = key
	}
	return text.UnquoteKey(value)
}

// FindKeyLock returns the entry for a key, or nil.
func FindKeyLock(locks []KeyLock, key string) *Lock {
	for i := range slices.Backward(locks) {
		if text.UnquoteKey(locks[i].Key) == key {
			return &locks[i].Lock
		}
	}
	return nil
}

// resolveKeyLocks puts each key's emergency lock on top of its other one.
func (s *CircuitBreakerSpec) resolveKeyLocks() (locks map[string]*circuit.Lock, err error) {
	for _, l := range slices.Concat(s.PerKey.Locks, s.EmergencyKeyLocks) {
		key := text.UnquoteKey(l.Key)
		if len(key) > circuit.MaxKeyLength { // no breaker has such a key
			continue
		}
		if locks == nil {
			locks = make(map[string]*circuit.Lock)
		}
		if locks[key], err = l.resolve(locks[key]); err != nil {
			return nil, fmt.Errorf("the key %s: %w", KeyInStatus(key), err)
		}
	}
	return locks, nil
}
