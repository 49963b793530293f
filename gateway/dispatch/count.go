package dispatch

// CountWorkers returns how many clients' workers each of the named consumers has on this node.
// A name that is no consumer's has none.
func (d *Dispatcher) CountWorkers(names []string) []int {
	counts := make([]int, len(names))
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, name := range names {
		v, ok := d.byName.Get(name)
		if !ok {
			continue
		}
		for _, w := range v.workers {
			if w.ending == nil && !w.Settings.HasSink() {
				counts[i]++
			}
		}
	}
	return counts
}
