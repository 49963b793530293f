package orders

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
)

var (
	statuses = strings.Fields("open paid packed shipped returned")
	regions  = strings.Fields("baltic benelux alpine iberia nordic balkan aegean atlantic")
	names    = strings.Fields(`Abara Bianchi Costa Dubois Eriksen Fischer Garcia Haddad Ivanov Jansen Kowalski Larsen Moreau Novak Okafor Petrov
		Quinn Rossi Silva Tanaka Ulrich Varga Weber Ximenes Yilmaz Zielinski Andersson Becker Castillo Dimitrov Esposito Fontaine`)
	words = strings.Fields(`steel copper nylon oak rubber ceramic carbon brass heavy compact sealed outdoor spare folding coated twin
		bracket valve cable sensor gasket motor filter hinge pump relay bearing clamp nozzle switch washer panel`)
	carriers = strings.Fields("post courier freight pickup")
)

// appendText appends a row's JSON. It has a null, an integer that no float holds, and decimals with trailing zeros.
func (o *order) appendText(b []byte) []byte {
	r := rand.New(rand.NewPCG(2, uint64(o.id)))
	if o.short {
		return o.appendShort(b, r)
	}
	pick := func(from []string) string { return from[r.IntN(len(from))] }

	b = fmt.Appendf(b, `{"id":"%08x-%04x-4%03x-a%03x-%012x","status":"%s","region":"%s","total":%d.%02d,"currency":"EUR","weight_kg":%d.%d,`,
		r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48), statuses[o.status], regions[o.region], o.cents/100, o.cents%100, r.IntN(80), r.IntN(10))
	b = fmt.Appendf(b, `"customer":{"name":"%s","email":"%s%d@example.com","phone":"+%d","tier":%d,"past_orders":%d},`,
		o.name(), strings.ToLower(names[o.lastName]), r.IntN(1000), 3e10+r.Int64N(2e10), o.tier, r.IntN(300))
	b = fmt.Appendf(b, `"shipping":{"carrier":"%s","street":"%d %s Street","postcode":"%05d","distance_km":%d,"tracking":%d,"delivered_at":null},"items":[`,
		pick(carriers), 1+r.IntN(200), pick(names), r.IntN(1e5), r.IntN(2000), 1<<62+r.Int64N(1<<62))
	for i := range 4 + r.IntN(3) {
		if i > 0 {
			b = append(b, ',')
		}
		b = fmt.Appendf(b, `{"sku":"SKU-%06d","name":"%s %s","quantity":%d,"price":%d.%02d,"backordered":%t}`,
			r.IntN(1e6), pick(words), pick(words), 1+r.IntN(20), r.IntN(300), r.IntN(100), r.IntN(10) == 0)
	}
	return fmt.Appendf(b, `],"payment":{"reference":"pay_%012x","fee":%d.%02d},"note":"Pack the %s %s apart","created_at":%d,"revision":%d}`,
		r.Int64N(1<<48), r.IntN(30), r.IntN(100), pick(words), pick(words), 179e10+r.Int64N(1e10), o.revision)
}

func (o *order) appendShort(b []byte, r *rand.Rand) []byte {
	b = fmt.Appendf(b, `{"status":"%s","region":"%s","total":%d.%02d,"weight_kg":%d.%d,"customer":{"name":"%s","tier":%d,"past_orders":%d},`,
		statuses[o.status], regions[o.region], o.cents/100, o.cents%100, r.IntN(80), r.IntN(10), o.name(), o.tier, r.IntN(300))
	return fmt.Appendf(b, `"shipping":{"distance_km":%d},"payment":{"fee":%d.%02d},"created_at":%d,"revision":%d}`,
		r.IntN(2000), r.IntN(30), r.IntN(100), 179e10+r.Int64N(1e10), o.revision)
}

func (o *order) name() string {
	return names[o.firstName] + " " + names[o.lastName]
}

// Revision returns that of a row's text: the number of the change that made it, from 1, or 0 if none has.
func Revision(text []byte) (n int) {
	for _, digit := range text[bytes.LastIndexByte(text, ':')+1 : len(text)-len("}")] {
		n = 10*n + int(digit-'0')
	}
	return n
}
