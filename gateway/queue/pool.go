package queue

// A pool allocates values in blocks, and uses them again. A fleet has a million queues and readers,
// and the collector marks those several times faster when they lie side by side. The zero value is empty.
type pool[T any] struct {
	spare []*T
	used  int
}

// get returns a pointer to a copy of value.
func (p *pool[T]) get(value T) *T {
	const blockSize = 64
	if len(p.spare) == 0 {
		block := make([]T, blockSize)
		for i := range block {
			p.spare = append(p.spare, &block[blockSize-1-i])
		}
	}
	last := len(p.spare) - 1
	x := p.spare[last]
	*x, p.spare = value, p.spare[:last]
	p.used++
	return x
}

// put takes back a value to which nothing points any more.
func (p *pool[T]) put(x *T) {
	var zero T
	*x, p.spare = zero, append(p.spare, x)
	if p.used--; p.used == 0 {
		p.spare = nil
	}
}
