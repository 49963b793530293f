// Package fifo lets a slice serve as a queue.
package fifo

// Pop removes and returns the first element, and clears its place so that the array does not keep it alive.
func Pop[T any](queue *[]T) (first T) {
	first, (*queue)[0] = (*queue)[0], first
	*queue = (*queue)[1:]
	return first
}
