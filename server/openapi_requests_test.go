package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/getkin/kin-openapi/openapi3"
	"pgregory.net/rapid"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/testkit"
)

// beyondSchemas matches the refusals that the document can only describe in words.
var beyondSchemas = regexp.MustCompile(strings.Join([]string{
	// They depend on the server's clock or settings, or on what else the caller has open.
	`"code":"expired"`, `has passed, so nothing`, `"max_ttl_ms"`, `url\\" is refused`, `no bridge is named`, `give a time within a year`,
	`no template .* makes`, `different sets of places`,
	// It is a gap in a range, which validators cannot check in a query.
	`deliver_at\\" is \d+, which looks like seconds`,
	// They are languages of their own, or the server's word, inside a string.
	`\\"(where|order_by|subjects)\\" (is|has|must)`, `the path \\"`, `of an earlier answer`, `belongs to another order`,
	// It is a guess at a slip, in what is otherwise a valid pattern.
	`looks like patterns joined by a comma`,
	// They are rules between two parameters, or two numbers.
	`both the header and the query`, `needs an idempotency key`, `has no replay`, `both \\"ticket`, `is more than its`,
	`^[^0-9]*both \\"deliver_at`, `before it is due`, `only consumers wait for a delay`, `a standard message has no place`,
	`build on the snapshots`, `\\"have\\" (compares|is for)`,
	`a deletion (has|always|does|cannot|is|leaves)`, `with \\"append\\" (needs|always)`,
}, "|"))

// Values to try whatever the schema says, so that a bound which it lacks is found.
var (
	oddNumbers = []int64{-1, 0, 1, 10_001, 3_600_001, 1 << 30, 1_800_000_000, 7e12, 1e15, 1 << 62}
	oddTexts   = []string{
		"", "a", "a b", "/a/b", "a//b", "a/", "a/../b", "...", "a/*", "**", "**/a", "a*", "$a", "a\n", "a\u0085", "é", "%", "7", "1800000000", "15m", "0s",
		"2026-01-31T12:00:00+01:00", strings.Repeat("s/", 32) + "s", strings.Repeat("😀", 64), strings.Repeat("😀", 127), strings.Repeat("😀", 256),
		strings.Repeat("x", 511), "/" + strings.Repeat("x", 511), strings.Repeat("x", 5000),
	}
)

// A generator makes one request, mostly as the document says, and notes how it stands to the document.
type generator struct {
	*rand.Rand
	webhookURL string
	forbidden  error // why the document forbids the request, if it does
	tolerable  bool  // it has a value that the server may take although the document does not offer it
}

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }

func (g *generator) rarely() bool { return g.IntN(8) == 0 }

func (g *generator) value(s *openapi3.Schema) any {
	switch {
	case len(s.Enum) > 0 && !g.rarely():
		return pick(g, s.Enum)
	case s.Type.Is("object"):
		return g.object(s)
	case s.Type.Is("array"):
		items := make([]any, g.IntN(3))
		for i := range items {
			items[i] = g.value(s.Items.Value)
		}
		return items
	case s.Type.Is("integer"):
		return g.integer(s)
	case s.Type.Is("boolean"):
		return g.IntN(2) == 0
	case s.Type.Is("string"):
		text := g.text(s)
		g.tolerable = g.tolerable || text == "" || s.VisitJSON(text) != nil && tolerableText(s, text)
		return text
	default:
		return pick(g, []any{nil, 1.5, "a", []any{}, map[string]any{"a": nil}})
	}
}

// tolerableText reports whether a schema may forbid text only because it cannot count bytes, or wants base64 padded.
func tolerableText(s *openapi3.Schema, text string) bool {
	return s.Format == "byte" || s.MaxLength != nil && len(text) > utf8.RuneCountInString(text)
}

func (g *generator) object(s *openapi3.Schema) map[string]any {
	object := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[name].Value
		if !property.ReadOnly && g.includes(slices.Contains(s.Required, name), len(s.Properties)) {
			object[name] = g.value(property)
			if list, ok := object[name].([]any); ok && len(list) == 0 {
				g.tolerable = true // as if it were left out
			}
		}
	}
	if g.rarely() {
		object["stranger"] = true
	}
	return object
}

// includes chooses about two optional parts among so many, and nearly every required one.
func (g *generator) includes(required bool, among int) bool {
	if required {
		return g.IntN(20) > 0
	}
	return g.IntN(among+2) < 2
}

func (g *generator) integer(s *openapi3.Schema) int64 {
	n := pick(g, oddNumbers)
	if s.Min != nil && s.Max != nil && !g.rarely() {
		least, most := int64(*s.Min), int64(*s.Max)
		n = pick(g, []int64{least - 1, least, least, least + g.Int64N(most-least), most, most, most + 1})
	}
	return n
}

func (g *generator) text(s *openapi3.Schema) string {
	if len(s.AnyOf) > 0 && s.MaxLength == nil {
		s = pick(g, s.AnyOf).Value
	}
	switch {
	case s.Format == "uri" && !g.rarely():
		return g.webhookURL
	case s.Format == "json":
		return s.Example.(string)
	case s.MaxLength != nil && g.rarely():
		return strings.Repeat("x", int(*s.MaxLength)+g.IntN(2))
	case s.Pattern != "" && g.IntN(3) > 0:
		return rapid.StringMatching(s.Pattern).Example(g.Int())
	default:
		return pick(g, oddTexts)
	}
}

// checked generates a value, and notes whether its schema forbids it. Half of the time it tries for one that is allowed.
func (g *generator) checked(s *openapi3.Schema) any {
	for retries := g.IntN(2) * 20; ; retries-- {
		value := g.value(s)
		err := s.VisitJSON(value, openapi3.VisitAsRequest())
		if err == nil || retries == 0 {
			g.forbidden = cmp.Or(g.forbidden, err)
			return value
		}
	}
}

// request returns nil if HTTP cannot carry what it has generated.
func (g *generator) request(base, method, path string, item *openapi3.PathItem) (_ *http.Request, body string) {
	operation := item.GetOperation(method)
	parameters := slices.Clone(operation.Parameters)
	for _, shared := range item.Parameters {
		if parameters.GetByInAndName(shared.Value.In, shared.Value.Name) == nil {
			parameters = append(parameters, shared)
		}
	}
	query, header := url.Values{}, http.Header{}
	for _, ref := range parameters {
		p := ref.Value
		if !p.Required && !g.includes(false, len(parameters)) {
			continue
		}
		text := fmt.Sprint(g.checked(p.Schema.Value))
		switch {
		case p.In == "query":
			query.Set(p.Name, text)
		case p.In == "path" && text != "":
			path = strings.Replace(path, "{"+p.Name+"}", url.PathEscape(text), 1)
		case p.In == "header" && !strings.Contains(text, "\n"):
			header.Set(p.Name, text)
		default:
			return nil, ""
		}
	}
	if operation.RequestBody != nil {
		content := operation.RequestBody.Value.Content
		mediaType := pick(g, slices.Sorted(maps.Keys(content)))
		header.Set("Content-Type", mediaType)
		value := g.checked(content[mediaType].Schema.Value)
		body = fmt.Sprint(value)
		if mediaType == "application/json" {
			text, _ := json.Marshal(value)
			body = string(text)
		}
	}
	request, _ := http.NewRequest(method, base+path+"?"+query.Encode(), strings.NewReader(body))
	request.Header = header
	return request, body
}

// send returns the status of a request, and the text of a refusal.
func (n *node) send(request *http.Request) (int, string) {
	request.Header.Set("Authorization", "Bearer "+n.Token)
	response, err := testkit.HTTP.Do(request)
	if err != nil {
		n.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols || response.Header.Get("Content-Type") == "text/event-stream" {
		return response.StatusCode, ""
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func TestServerAndOpenAPIAgreeOnWhichRequestsAreWellFormed(t *testing.T) {
	const seed, requests = 1, 250
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(endpoint.Close)
	// The generated consumers get a node of their own, since one that is full would have the generated publishes refused.
	withConsumers := startNodeOn(t, vfs.NewMem(), func(c *config.Config) { c.Webhooks.AllowedURLs = []string{endpoint.URL} })
	withoutConsumers := startNodeOn(t, vfs.NewMem())
	paths := loadOpenAPI(withConsumers).Paths.Map()

	for _, path := range slices.Sorted(maps.Keys(paths)) {
		item, n := paths[path], withoutConsumers
		if strings.HasPrefix(path, "/v1/consumers") {
			n = withConsumers
		}
		for _, method := range slices.Sorted(maps.Keys(item.Operations())) {
			operation, source := item.GetOperation(method), rand.New(rand.NewPCG(seed, 0))
			if len(item.Parameters)+len(operation.Parameters) == 0 && operation.RequestBody == nil {
				continue
			}
			allowed := 0
			for i := range requests {
				g := generator{Rand: source, webhookURL: endpoint.URL}
				request, body := g.request(n.URL, method, path, item)
				if request == nil {
					continue
				}
				status, answer := n.send(request)
				malformed := status == 400 || status == 405 || status == 413 || status >= 500
				if g.forbidden == nil && !malformed {
					allowed++
				}
				lacksTemplate := (body == `{}` || body == `{"template":""}`) && strings.Contains(answer, "names no pattern")
				if g.forbidden == nil && malformed && !lacksTemplate && !beyondSchemas.MatchString(answer) || g.forbidden != nil && !g.tolerable && status < 400 {
					t.Errorf("seed %d, request %d: %s %.300s %.300s\nthe document: %.200v\nthe server: %d %.300s", seed, i, method, request.URL, body, g.forbidden, status, answer)
					break
				}
			}
			if allowed < requests/20 && !t.Failed() {
				t.Errorf("only %d requests to %s were well formed", allowed, operation.OperationID)
			}
		}
	}
}

func TestWholeNumberMayHaveADecimalPoint(t *testing.T) {
	n := startNode(t)
	n.OK(http.MethodPut, "/v1/consumers/c", `{"subject":"/a","max_attempts":5.0}`)
	wantRefusal(t, n.Do(http.MethodPut, "/v1/consumers/c", `{"subject":"/a","max_attempts":5.5}`), 400, "bad_request", "integer")
}
