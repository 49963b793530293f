package tenant

import (
	"cmp"
	"slices"
)

// Over returns the tenants that are past their max_bytes, by name, which is much like their order in the store.
func (t *Table) Over() (ids []ID) {
	t.mu.Lock()
	for tn := range t.over {
		ids = append(ids, tn.id)
	}
	t.mu.Unlock()
	slices.SortFunc(ids, func(a, b ID) int { return cmp.Or(a.Budget-b.Budget, cmp.Compare(a.Name, b.Name)) })
	return ids
}

// Bytes returns a tenant's history within its max_bytes, and past it.
func (t *Table) Bytes(id ID) (within, excess int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	tn := t.tenants[id]
	if tn == nil {
		return 0, 0
	}
	return tn.bytes - t.excess(tn), t.excess(tn)
}

// Excess returns what all tenants together have past their max_bytes.
func (t *Table) Excess() (bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for tn := range t.over {
		bytes += t.excess(tn)
	}
	return bytes
}

// EachBytes visits each tenant's history within its max_bytes. Visit must do little, and leave the table alone.
func (t *Table) EachBytes(visit func(id ID, within int64)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, tn := range t.tenants {
		visit(id, tn.bytes-t.excess(tn))
	}
}

// PublisherBytes returns how much of a publisher's history belongs to tenants.
func (t *Table) PublisherBytes(publisher uint64) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.publishers[publisher]
}
