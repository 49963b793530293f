package query

import (
	"fmt"
	"strings"
	"testing"
)

// benchOrder returns about 1 KB, most of it in short members.
func benchOrder(i int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"status":%q,"customer":{"name":"Customer %d of Acme Holdings","tier":%d,"country":"NL"},"total":%d.25,`+
		`"items":[%s],"note":%q,"updated":1798196529681}`,
		i, []string{"open", "paid", "shipped"}[i%3], i, i%4, i*7%1000,
		repeat(10, `{"sku":"A-100%d","title":"Blue widget","quantity":2,"price":19.95}`), strings.Repeat("Leave it at the door. ", 9))
}

func BenchmarkExtract(b *testing.B) {
	data := benchOrder(1)
	for _, p := range []Path{"status", "customer.tier", "customer.name", "total", "updated", "absent", "items.sku"} {
		b.Run(string(p), func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				Extract(p, data)
			}
		})
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, c := range []struct{ name, where string }{
		{"three", `{"status":"open","customer.tier":{"$in":[1,3]},"total":{"$gte":10}}`},
		{"in10000", `{"id":{"$in":[` + repeat(maxValues, "%d") + `]}}`},
		{"contains", `{"customer.name":{"$contains":"acme"}}`},
	} {
		f, data := mustParse(b, c.where), benchOrder(3)
		var row Row = extract(f, data)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if !f.Match(row) {
					b.Fatal("not every condition was tried")
				}
			}
		})
		b.Run(c.name+"/data", func(b *testing.B) {
			for b.Loop() {
				f.MatchData(data)
			}
		})
	}
}

func BenchmarkAppendKey(b *testing.B) {
	order, data := mustOrder(b, "-total"), benchOrder(1)
	var key []byte
	for b.Loop() {
		key = order.AppendKey(key[:0], data, 0, "/orders/1")
	}
}
