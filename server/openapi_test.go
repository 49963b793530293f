package server

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/testkit"
)

func loadOpenAPI(n *node) *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromData([]byte(n.As("").Get("/v1/openapi.json").Raw))
	if err == nil {
		err = document.Validate(n.t.Context())
	}
	if err != nil {
		n.t.Fatal(err)
	}
	return document
}

func TestOpenAPIHasEveryRouteAndNoOther(t *testing.T) {
	n := startNode(t)
	parameter := regexp.MustCompile(`\{\w+\}|:\w+|\*`)
	var documented, routed []string
	for path, item := range loadOpenAPI(n).Paths.Map() {
		for method := range item.Operations() {
			documented = append(documented, method+" "+parameter.ReplaceAllString(path, "_"))
		}
	}
	for _, route := range n.server.routes.Routes() {
		if name := route.Method + " " + route.Path; route.Method != http.MethodHead && !consoleFile.MatchString(name) {
			routed = append(routed, parameter.ReplaceAllString(name, "_"))
		}
	}
	slices.Sort(documented)
	if slices.Sort(routed); !slices.Equal(documented, routed) {
		t.Errorf("documented: %q\nrouted: %q", documented, routed)
	}
}

// optionsOf returns all that a route takes, as its refusal of another lists them.
func (n *node) optionsOf(method, path string) []string {
	_, options, _ := strings.Cut(n.Do(method, path+"?which=1", 1).Error.Message, "of: ")
	return strings.Split(options, ", ")
}

func TestOpenAPIHasEveryOptionOfMessages(t *testing.T) {
	n := startNode(t)
	paths := loadOpenAPI(n).Paths
	for route, method := range map[string]string{
		"/v1/publish/{subject}": "POST", "/v1/snapshot/{pattern}": "GET", "/v1/history/{pattern}": "GET", "/v1/sse/{pattern}": "GET",
	} {
		for _, option := range n.optionsOf(method, route) {
			if option == "ephemeral" { // it is known only so that its refusal can say why
				continue
			}
			if paths.Value(route).GetOperation(method).Parameters.GetByInAndName("query", option) == nil {
				t.Errorf("%s lacks %q", route, option)
			}
		}
	}
}

// forbidStrangers makes a field that the document lacks an error.
func forbidStrangers(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	if len(ref.Value.Properties) > 0 {
		ref.Value.AdditionalProperties.Has = new(false)
	}
	forbidStrangers(ref.Value.Items)
	for _, property := range ref.Value.Properties {
		forbidStrangers(property)
	}
}

func TestAnswersAreAsOpenAPISays(t *testing.T) {
	n := startNode(t, func(c *config.Config) {
		c.Pprof, c.Webhooks.AllowedURLs = true, []string{"http://127.0.0.1:1"}
		c.Subjects = config.Rules{{Match: "/ticks/**", QoS: message.Standard}, {Match: "/text", Sender: new(true)}}
		c.Budgets = config.Budgets{{Match: "/fleet/{tenant}", MaxBytes: config.MiB, MaxSubjects: 9, PublishRate: 1000}}
		c.Templates = config.Templates{{Name: "dev-{sub}", Subject: "/fleet/**", MaxAge: "7d"}}
	})
	document := loadOpenAPI(n)
	n.Define("c", "/a", nil)
	n.Publish("/a", 1)
	worker := n.Worker("c", nil)
	n.confirm("reject", worker.Next(), nil)
	n.Publish("/a", 2)
	n.confirm("nack", worker.Next(), testkit.JSON{"error": "busy", "delay_ms": 3_600_000})
	n.OK(http.MethodPut, "/v1/consumers/dev-1", `{}`)
	n.Publish("/fleet/stop", 3)
	n.confirm("ack", n.Worker("dev-1", nil).Next(), testkit.JSON{"reply": testkit.JSON{"km": 12.5}})
	n.Publish("/fleet/drive", 4)

	untried := map[*openapi3.Operation]bool{}
	for _, item := range document.Paths.Map() {
		for _, operation := range item.Operations() {
			untried[operation] = true
		}
	}
	delete(untried, document.Paths.Value("/v1/ws").Get) // these have no answer to read
	delete(untried, document.Paths.Value("/mqtt").Get)
	for _, c := range []struct {
		status                    int
		method, route, fill, body string
	}{
		{200, "POST", "/v1/publish/{subject}", "b?retained=false&expires_at=7258118400000&reply_to=/$inbox/root/1&idempotency_key=k&idempotency_ttl_ms=9&qos=guaranteed", `null`},
		{200, "POST", "/v1/publish", "", `[{"subject":"/c","data_base64":"AA==","qos":"standard"},{"subject":"/d","data":{"a":[]}}]`},
		{200, "POST", "/v1/publish/{subject}", `text?append=true&if_seq=0&headers={"a":"b"}&qos=standard`, `"x"`},
		{409, "POST", "/v1/publish", "", `[{"subject":"/d","data":"y","append":true,"if_seq":0,"headers":{"a":"b"}}]`},
		{200, "POST", "/v1/publish/{subject}", "a?delay_ms=3600000", `3`},
		{200, "POST", "/v1/publish/{subject}", "a?deliver_at=1700000000000", `4`},
		{200, "POST", "/v1/publish", "", `[{"subject":"/a","data":5,"delay_ms":3600000},{"subject":"/a","data":6,"deliver_at":1700000000000}]`},
		{200, "GET", "/v1/deliveries/{seq}", "1?state=dead&limit=1&page=a", ""},
		{200, "GET", "/v1/deliveries/{seq}", "3?wait_ms=1&version=old", ""},
		{200, "GET", "/v1/deliveries/{seq}", "4", ""},
		{404, "GET", "/v1/deliveries/{seq}", "999", ""},
		{200, "POST", "/v1/publish/{subject}", "fleet/stop?supersedes=/fleet/drive", `true`},
		{200, "POST", "/v1/publish", "", `[{"subject":"/fleet/stop","data":true,"supersedes":["/fleet/drive","/fleet/*/drive"]}]`},
		{403, "POST", "/v1/publish", "", `[{"subject":"/$a","data":1}]`},
		{200, "POST", "/v1/publish/{subject}", "e?deleted=true", `null`},
		{200, "POST", "/v1/publish", "", `[{"subject":"/e","data":1,"deleted":false},{"subject":"/e","deleted":true}]`},
		{200, "DELETE", "/v1/snapshot/{pattern}", "d", ""},
		{200, "GET", "/v1/snapshot/{pattern}", "**", ""},
		{200, "GET", "/v1/snapshot/{pattern}", "**?limit=1", ""},
		{200, "GET", "/v1/history/{pattern}", "**?last=9&since=1h&limit=9", ""},
		{200, "GET", "/v1/snapshot/{pattern}", `a?subjects=["/fleet/*"]`, ""},
		{200, "GET", "/v1/history/{pattern}", `a?subjects=["/fleet/*"]`, ""},
		{200, "GET", "/v1/snapshot/{pattern}", `**?where={"a":null}&order_by=-$time,a&offset=1&limit=1`, ""},
		{200, "GET", "/v1/history/{pattern}", `**?where={"a":null}&count=true&after=1&before=9`, ""},
		{200, "GET", "/v1/history/{pattern}", `**?until=2200-01-01T00:00:00Z&limit=1`, ""},
		{410, "GET", "/v1/history/{pattern}", "**?cursor=x", ""},
		{400, "GET", "/v1/sse/{pattern}", "**?last=1&conflate_ms=1&snapshot=none&priority=low", ""},
		{200, "POST", "/v1/sse/ticket", "", ""},
		{200, "PUT", "/v1/consumers/{name}", "d", `{"subject":"/unused","priority":"high","backoff":{"max_ms":5},"webhook":{"url":"http://127.0.0.1:1"}}`},
		{200, "PUT", "/v1/consumers/{name}", "warned", `{"subjects":["/ticks/a","/ticks/b"],"by_priority":true,"max_age":"7d"}`},
		{200, "PUT", "/v1/consumers/{name}", "full", `{"subject":"/full","max_bytes":1,"when_full":"refuse"}`},
		{200, "PUT", "/v1/consumers/{name}", "dev-2", ""},
		{200, "PUT", "/v1/consumers/{name}", "dev-3", `{"template":"dev-{sub}"}`},
		{503, "POST", "/v1/publish/{subject}", "full", `1`},
		{200, "GET", "/v1/consumers", "", ""},
		{200, "GET", "/v1/consumers/{name}/pending", "c", ""},
		{200, "GET", "/v1/consumers/{name}/pending", "c?limit=1&page=0-0-0", ""},
		{200, "GET", "/v1/consumers/{name}", "d", ""},
		{200, "POST", "/v1/consumers/{name}/resume", "d", ""},
		{200, "DELETE", "/v1/consumers/{name}", "d", ""},
		{200, "GET", "/v1/consumers/{name}/dead-letters", "c", ""},
		{200, "POST", "/v1/consumers/{name}/dead-letters/redrive", "c", `{"seqs":[1]}`},
		{200, "DELETE", "/v1/consumers/{name}/dead-letters", "c", ""},
		{200, "GET", "/v1/admin/tenants", "", ""},
		{200, "GET", "/v1/admin/nodes", "", ""},
		{404, "DELETE", "/v1/admin/nodes/{node}", "host:1", ""},
		{200, "POST", "/v1/admin/reload", "", ""},
		{200, "POST", "/v1/admin/retention/resume", "", ""},
		{200, "GET", "/v1/admin/health", "", ""},
		{200, "GET", "/v1/admin/stats", "", ""},
		{200, "GET", "/v1/admin/callers", "", ""},
		{200, "GET", "/v1/admin/connections", "", ""},
		{200, "GET", "/v1/admin/connections", "?scope=cluster", ""},
		{200, "GET", "/v1/admin/users/{user}", "root", ""},
		{200, "DELETE", "/v1/admin/connections", "?user=a", ""},
		{200, "DELETE", "/v1/admin/connections/{connection}", n.connections("")[0].Connection, ""},
		{200, "POST", "/v1/admin/revocations", "", `{"user":"a"}`},
		{200, "GET", "/v1/admin/revocations", "", ""},
		{200, "GET", "/v1/admin/users", "?user=a", ""},
		{200, "POST", "/v1/admin/recheck", "", `{"user":"a","subjects":["/a/*"]}`},
		{200, "POST", "/v1/admin/erase", "", `{"subjects":["/nobody/**"]}`},
		{200, "GET", "/v1/admin/erase/{id}", n.Erase("/nobody").ID, ""},
		{404, "GET", "/v1/admin/erase/{id}", "1-1", ""},
		{200, "GET", "/v1/admin/backup", "", ""},
		{200, "GET", "/v1/admin/pprof/{profile}", "heap", ""},
		{200, "GET", "/healthz", "", ""},
		{200, "GET", "/readyz", "", ""},
		{200, "GET", "/metrics", "", ""},
		{200, "GET", "/v1/openapi.json", "", ""},
	} {
		item := document.Paths.Value(c.route)
		operation := item.GetOperation(c.method)
		delete(untried, operation)
		for _, response := range operation.Responses.Map() {
			for _, content := range response.Value.Content {
				forbidStrangers(content.Schema)
			}
		}
		path, values := c.route+c.fill, map[string]string{}
		if found := regexp.MustCompile(`\{(\w+)\}`).FindStringSubmatch(c.route); found != nil {
			value, _, _ := strings.Cut(c.fill, "?")
			path, values[found[1]] = strings.Replace(c.route, found[0], value, 1)+c.fill[len(value):], value
		}

		request, _ := http.NewRequest(c.method, n.URL+path, strings.NewReader(c.body))
		request.Header.Set("Content-Type", "application/json")
		asked := &openapi3filter.RequestValidationInput{
			Request: request, PathParams: values, Route: &routers.Route{Spec: document, PathItem: item, Operation: operation},
			Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
		}
		for name := range request.URL.Query() {
			if operation.Parameters.GetByInAndName("query", name) == nil {
				t.Errorf("%s %s lacks the option %s", c.method, c.route, name)
			}
		}
		answer := n.Do(c.method, path, c.body, "Content-Type", "application/json")
		answered := &openapi3filter.ResponseValidationInput{
			RequestValidationInput: asked, Status: answer.Status, Header: answer.Header, Body: io.NopCloser(strings.NewReader(answer.Raw)),
		}
		if askErr, err := openapi3filter.ValidateRequest(t.Context(), asked), openapi3filter.ValidateResponse(t.Context(), answered); askErr != nil || err != nil || answer.Status != c.status {
			t.Errorf("%s %s got %d %s\nthe request: %v\nthe answer: %v", c.method, path, answer.Status, answer.Frame, askErr, err)
		}
	}
	for operation := range untried {
		t.Errorf("%s is not tried", operation.OperationID)
	}
}
