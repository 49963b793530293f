package view

import "time"

// A pace ends a loop soon after a deadline. It reads the clock the less often, the quicker the steps have been.
type pace struct {
	deadline     time.Time
	last         time.Time
	stride, left int
}

func (p *pace) allows() bool {
	const maxStride, quick = 16, 50 * time.Microsecond
	p.left--
	if p.left > 0 {
		return true
	}
	now, first := time.Now(), p.last.IsZero()
	p.stride = min(2*p.stride, maxStride)
	if first || now.Sub(p.last) > quick {
		p.stride = 1
	}
	p.last, p.left = now, p.stride
	return first || now.Before(p.deadline)
}
