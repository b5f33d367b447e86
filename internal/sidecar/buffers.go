package sidecar

import "sync"

const (
	// A large body moves in few system calls, and an idle stream holds little memory.
	smallBuffer, largeBuffer = 32 << 10, 512 << 10
	// maxLargeBuffers bounds the memory of slow downloads, which hold a buffer until they end.
	maxLargeBuffers = 64
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([smallBuffer]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}
	// largeInUse is a semaphore, with an entry for each large buffer that is out of its pool.
	largeInUse = make(chan struct{}, maxLargeBuffers)
)

// Get implements httputil.BufferPool.
func (c *call) Get() []byte {
	if c.length > smallBuffer {
		select {
		case largeInUse <- struct{}{}:
			return largeBuffers.Get().(*[largeBuffer]byte)[:]
		default:
		}
	}
	return smallBuffers.Get().(*[smallBuffer]byte)[:]
}

// Put implements httputil.BufferPool.
func (c *call) Put(buffer []byte) {
	if len(buffer) == largeBuffer {
		largeBuffers.Put((*[largeBuffer]byte)(buffer))
		<-largeInUse
	} else {
		smallBuffers.Put((*[smallBuffer]byte)(buffer))
	}
}
