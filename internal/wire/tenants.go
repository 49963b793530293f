package wire

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"

	"github.com/tidegate/tidegate/internal/subject"
)

// A Tenant is what an admin is told about one, within one budget.
type Tenant struct {
	Tenant            string          `json:"tenant"` // empty if the budget has no placeholder
	Budget            subject.Pattern `json:"budget"`
	Bytes             int64           `json:"bytes"`
	Messages          int64           `json:"messages"`
	Subjects          int64           `json:"subjects"`
	MessagesPerSecond float64         `json:"messages_per_second"`
	BytesPerSecond    float64         `json:"bytes_per_second"`
	Refused           TenantRefusals  `json:"refused"`
	Limits            TenantLimits    `json:"limits"`
}

// TenantRefusals count the publishes that one node has refused, by the limit that they met.
type TenantRefusals struct {
	PublishRate uint64 `json:"publish_rate"`
	MaxSubjects uint64 `json:"max_subjects"`
}

// TenantLimits are those in force.
type TenantLimits struct {
	MaxAgeMS    int64 `json:"max_age_ms"`
	MaxBytes    int64 `json:"max_bytes,omitzero"`
	MaxSubjects int64 `json:"max_subjects,omitzero"`
	PublishRate int64 `json:"publish_rate,omitzero"`
}

// TenantPage lists tenants, heaviest first.
type TenantPage struct {
	Tenants  []Tenant `json:"tenants"`
	Total    int      `json:"total"`    // on all pages
	Counting bool     `json:"counting"` // the node has just started, and the figures are still too low
	NextPage *string  `json:"next_page"`
}

// A TenantRank is a place in that list.
type TenantRank struct {
	Bytes  int64
	Budget int
	Name   string
}

// Page returns the value of NextPage for a page that ends at r.
func (r TenantRank) Page() *string {
	return new(fmt.Sprintf("%d-%d-%x", r.Bytes, r.Budget, r.Name))
}

var tenantPage = regexp.MustCompile(`^([0-9]{1,18})-([0-9]{1,9})-((?:[0-9a-f]{2})*)$`)

// TenantQuery selects a page of tenants.
type TenantQuery struct {
	Limit  int
	After  *TenantRank
	Tenant string // empty for all
}

var tenantOptions = setters[TenantQuery]{
	"limit":  func(q *TenantQuery, f field) error { return f.count(&q.Limit, 1) },
	"tenant": func(q *TenantQuery, f field) error { return f.text(&q.Tenant) },
	"page": func(q *TenantQuery, f field) error {
		parts := tenantPage.FindStringSubmatch(string(f.value))
		if parts == nil {
			return f.invalid(`the "next_page" of an earlier answer`)
		}
		bytes, _ := strconv.ParseInt(parts[1], 10, 64) // the pattern has checked all three
		budget, _ := strconv.Atoi(parts[2])
		name, _ := hex.DecodeString(parts[3])
		q.After = &TenantRank{bytes, budget, string(name)}
		return nil
	},
}

// ParseTenantQuery reads the query of the route that lists tenants.
func ParseTenantQuery(query string) (TenantQuery, error) {
	q := TenantQuery{Limit: defaultLimit}
	err := tenantOptions.applyQuery(&q, query)
	return q, err
}
