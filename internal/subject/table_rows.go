package subject

import "hash/maphash"

// A rowID stands for a row of a [Table]. That of a removed row is used again.
type rowID uint32

const noRow rowID = 0

type row[V any] struct {
	name  Subject
	value V
	hash  uint32
	next  rowID // in its bucket, or among the free rows
}

// pageRows is how many rows are allocated at once. None is ever moved, so growth leaves no garbage.
const pageRows = 1024

// rows is a hash table with a chain for each bucket.
type rows[V any] struct {
	pages   []*[pageRows]row[V]
	buckets []rowID // a power of two of them, and no fewer than count
	count   int
	highest rowID
	free    rowID
}

// seed keeps publishers from choosing names that share a bucket.
var seed = maphash.MakeSeed()

func hashOf(s Subject) uint32 {
	return uint32(maphash.String(seed, string(s)))
}

func (rs *rows[V]) at(id rowID) *row[V] {
	return &rs.pages[id/pageRows][id%pageRows]
}

func (rs *rows[V]) name(id rowID) Subject {
	return rs.at(id).name
}

func (rs *rows[V]) bucket(hash uint32) *rowID {
	return &rs.buckets[hash&uint32(len(rs.buckets)-1)]
}

func (rs *rows[V]) find(s Subject, hash uint32) rowID {
	if rs.count == 0 {
		return noRow
	}
	for id := *rs.bucket(hash); id != noRow; {
		r := rs.at(id)
		if r.hash == hash && r.name == s {
			return id
		}
		id = r.next
	}
	return noRow
}

// add makes a row for a subject that has none.
func (rs *rows[V]) add(s Subject, hash uint32) rowID {
	if rs.count == len(rs.buckets) {
		rs.grow()
	}
	id := rs.free
	if id != noRow {
		rs.free = rs.at(id).next
	} else {
		rs.highest++
		id = rs.highest
	}
	if int(id/pageRows) == len(rs.pages) {
		rs.pages = append(rs.pages, new([pageRows]row[V]))
	}
	*rs.at(id) = row[V]{name: s, hash: hash}
	rs.link(id)
	rs.count++
	return id
}

// grow doubles the buckets. The table has never been as full as now, so no row is free.
func (rs *rows[V]) grow() {
	rs.buckets = make([]rowID, max(pageRows, 2*len(rs.buckets)))
	for id := rs.highest; id != noRow; id-- {
		rs.link(id)
	}
}

func (rs *rows[V]) link(id rowID) {
	r := rs.at(id)
	first := rs.bucket(r.hash)
	r.next, *first = *first, id
}

func (rs *rows[V]) remove(id rowID) {
	r := rs.at(id)
	link := rs.bucket(r.hash)
	for *link != id {
		link = &rs.at(*link).next
	}
	*link = r.next
	*r, rs.free = row[V]{next: rs.free}, id
	rs.count--
}
