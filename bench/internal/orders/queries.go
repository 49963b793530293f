package orders

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// PageRows is the limit of every query.
const PageRows = 50

// A Query is a window on the table, as the server is asked for it and as it is worked out here.
type Query struct {
	Where, OrderBy string // JSON
	Offset         int

	match   func(*order) bool
	compare func(a, b *order) int
}

// String returns the fields of a subscribe frame that ask for q.
func (q Query) String() string {
	return fmt.Sprintf(`"subject":"%s","where":%s,"order_by":%s,"offset":%d,"limit":%d`, Pattern, q.Where, q.OrderBy, q.Offset, PageRows)
}

// Queries returns a hundred distinct ones, of five kinds.
func (t *Table) Queries() []Query {
	var all []Query
	for i := range 40 {
		all = append(all, inGroup(i, `["-total"]`, highestFirst))
	}
	for i := range 20 {
		all = append(all, fromTotal(int32(i+1)*400_00), search(strings.ToLower(names[i][:4])))
	}
	for i := range 10 {
		// Every change in its group enters this one, as a whole row.
		latest := inGroup(i, `["-revision"]`, func(a, b *order) int { return cmp.Compare(b.revision, a.revision) })
		// And this one shifts whenever a row passes it.
		middle := Query{Where: `{}`, OrderBy: `["-total"]`, Offset: (i + 1) * t.Len() / 11, match: func(*order) bool { return true }, compare: highestFirst}
		all = append(all, latest, middle)
	}
	return all
}

func highestFirst(a, b *order) int { return cmp.Compare(b.cents, a.cents) }

// inGroup selects one status in one region, which is a fortieth of the table.
func inGroup(i int, orderBy string, compare func(a, b *order) int) Query {
	status, region := i%len(statuses), i/len(statuses)
	return Query{
		Where: fmt.Sprintf(`{"status":"%s","region":"%s"}`, statuses[status], regions[region]), OrderBy: orderBy, compare: compare,
		match: func(o *order) bool { return int(o.status) == status && int(o.region) == region },
	}
}

// fromTotal has rows enter and leave at its top, and so a count that keeps changing.
func fromTotal(cents int32) Query {
	return Query{
		Where: fmt.Sprintf(`{"customer.tier":{"$in":[1,2]},"total":{"$gte":%d}}`, cents/100), OrderBy: `["total"]`,
		match:   func(o *order) bool { return o.tier <= 2 && o.cents >= cents },
		compare: func(a, b *order) int { return highestFirst(b, a) },
	}
}

func search(text string) Query {
	found := make([]bool, len(names))
	for i, name := range names {
		found[i] = strings.Contains(strings.ToLower(name), text)
	}
	return Query{
		Where: fmt.Sprintf(`{"customer.name":{"$contains":"%s"}}`, text), OrderBy: `["customer.name"]`,
		match: func(o *order) bool { return found[o.firstName] || found[o.lastName] },
		compare: func(a, b *order) int {
			return cmp.Or(cmp.Compare(names[a.firstName], names[b.firstName]), cmp.Compare(names[a.lastName], names[b.lastName]))
		},
	}
}

// OnFieldsInUse returns queries that are not among [Table.Queries], but read only the fields that those do. Each matches a fifth of the table or nearly.
func OnFieldsInUse() []Query {
	var all []Query
	for i, status := range statuses {
		all = append(all, Query{Where: fmt.Sprintf(`{"status":"%s","total":{"$gte":%d}}`, status, 100*(i+1)), OrderBy: `["-total"]`})
	}
	return all
}

// OnNewFields returns queries that each filter and sort by a field that no other reads. Each matches about half of the table.
func OnNewFields() []Query {
	above := func(path string, middle int64) Query {
		return Query{Where: fmt.Sprintf(`{"%s":{"$gte":%d}}`, path, middle), OrderBy: fmt.Sprintf(`["-%s"]`, path)}
	}
	return []Query{above("weight_kg", 40), above("customer.past_orders", 150), above("shipping.distance_km", 1000), above("payment.fee", 15), above("created_at", 1795e9)}
}

// Result returns the texts of the rows of one of [Table.Queries], and its total, by filtering and sorting the whole table.
func (t *Table) Result(q Query) (rows []string, total int) {
	var matching []*order
	for i := range t.rows {
		if o := &t.rows[i]; !o.deleted && q.match(o) {
			matching = append(matching, o)
		}
	}
	slices.SortFunc(matching, func(a, b *order) int { return cmp.Or(q.compare(a, b), cmp.Compare(a.id, b.id)) })
	total = len(matching)
	for _, o := range matching[min(q.Offset, total):min(q.Offset+PageRows, total)] {
		rows = append(rows, string(o.appendText(nil)))
	}
	return rows, total
}
