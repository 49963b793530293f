package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/query"
	"github.com/tidegate/tidegate/server/cli/client"
)

// singleQuotes is the remedy for the usual slip: a shell has taken out the quotes, or $gte for a variable.
const singleQuotes = "put it in single quotes to keep it from the shell"

func addWhereFlag(cmd *cobra.Command, where *json.RawMessage) {
	cmd.Flags().Var(whereFlag(where), "where", `only data that matches, such as '{"total":{"$gte":100}}'; may be repeated`)
}

func addQueryFlags(cmd *cobra.Command, q *client.Query) {
	addWhereFlag(cmd, &q.Where)
	flags := cmd.Flags()
	flags.Var(orderFlag(&q.OrderBy), "order-by", "sort by these fields, such as status,-total; also '$time' and '$subject'; - is descending")
	flags.Var(optionalCountFlag(&q.Limit), "limit", "show at most N rows; with 0, just count them")
	flags.Var(optionalCountFlag(&q.Offset), "offset", "skip the first N rows")
}

// whereFlag may be repeated, and then all of its filters must match.
func whereFlag(where *json.RawMessage) *parsedFlag[json.RawMessage] {
	return &parsedFlag[json.RawMessage]{value: where, kind: "JSON", parse: func(text string) (json.RawMessage, error) {
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(text)) != nil || compact.Bytes()[0] != '{' {
			return nil, errors.New(`give a JSON object such as '{"status":"open"}', and ` + singleQuotes)
		}
		filter := compact.Bytes()
		if emptyName.Match(filter) {
			return nil, errors.New("it has an empty name, as if an operator were lost; " + singleQuotes)
		}
		if *where != nil {
			filter = fmt.Appendf(nil, `{"$and":[%s,%s]}`, *where, filter)
		}
		_, err := query.ParseFilter(filter)
		return filter, err
	}}
}

var emptyName = regexp.MustCompile(`[{,]"":`)

// orderFlag takes terms joined by commas, or a JSON list of them. It may be repeated.
func orderFlag(order *[]string) *parsedFlag[[]string] {
	return &parsedFlag[[]string]{value: order, kind: "FIELDS", parse: func(text string) ([]string, error) {
		terms, err := splitOrder(text)
		if err != nil {
			return nil, err
		}
		terms = append(*order, terms...)
		_, err = query.ParseOrder(terms)
		return terms, err
	}}
}

// splitOrder refuses what is more likely a slip than a field's name, since that would sort by nothing without a word.
// A JSON list is checked only by [query.ParseOrder].
func splitOrder(text string) (terms []string, _ error) {
	if strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") {
		if json.Unmarshal([]byte(text), &terms) != nil || len(terms) == 0 {
			return nil, errors.New(`give fields such as status,-total or '["status","-total"]'`)
		}
		return terms, nil
	}
	for term := range strings.SplitSeq(text, ",") {
		term = strings.TrimSpace(term)
		switch {
		case term == "" || term == "-":
			return nil, errors.New("a field has no name; if it is $time or $subject, " + singleQuotes)
		case strings.HasPrefix(term, "--") || strings.HasPrefix(term, "/"):
			return nil, errors.New("give fields such as total, or -total for descending")
		}
		terms = append(terms, term)
	}
	return terms, nil
}

// optionalCountFlag takes zero too. It leaves nil if it is not given.
func optionalCountFlag(value **int) *parsedFlag[*int] {
	return &parsedFlag[*int]{value: value, kind: "N", parse: func(text string) (*int, error) {
		n := new(int)
		return n, countFromFlag(n, 0).Set(text)
	}}
}
