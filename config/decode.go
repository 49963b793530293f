package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"

	"github.com/tidegate/tidegate/internal/duration"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/subject"
)

// decode puts the value of one dotted key in its place. A list replaces the one before.
func (c *Config) decode(key string, value any) error {
	for _, name := range slices.Backward(strings.Split(key, ".")) {
		value = map[string]any{name: value}
	}
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: c, TagName: "config", ZeroFields: true, DecodeHook: convert})
	if err == nil {
		err = decoder.Decode(value)
	}
	if fault, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return fmt.Errorf("%s: %w", fault.Name(), fault.Unwrap())
	}
	return err
}

// itemExamples has the remedy for a value of the wrong shape, by the type of the item that it should be.
var itemExamples = map[reflect.Type]string{
	reflect.TypeFor[Rule]():   "it is not a rule; write the rules like [{match: /alerts/**, max_messages: 1000}]",
	reflect.TypeFor[Budget](): `it is not a budget; write the budgets like [{match: "/t/{tenant}/**", max_bytes: 2GiB}]`,
	reflect.TypeFor[Grant]():  "it is not a grant; write the grants like [{scope: ticks, subscribe: [/ticks/**]}]",
	reflect.TypeFor[Bridge](): "it is not a bridge; write the bridges like [{name: stocks, type: kafka, servers: [kafka:9092], read: [stocks]}]",

	reflect.TypeFor[Template]():        `it is not a template; write the templates like [{name: "dev-{sub}", subjects: ["/fleet/{sub}/**"], max_age: 7d}]`,
	reflect.TypeFor[TemplateBackoff](): "it is not a backoff; write it like {initial_ms: 1000, max_ms: 60000}",
	reflect.TypeFor[TemplateWebhook](): `it is not a webhook; write it like {url: "https://billing.example.com/hook"}`,
	reflect.TypeFor[TemplateBridge]():  "it is not a bridge; write it like {name: plant}",
}

// convert checks that value has the shape of its target, and parses it if it is a single
// one. An error about shape leaves the value out, since it may be a misplaced secret.
func convert(from, to reflect.Type, value any) (any, error) {
	switch {
	case itemExamples[to] != "":
		item, err := keysOf(to).checkItem(value, itemExamples[to])
		if err == nil && to == reflect.TypeFor[Grant]() {
			err = checkConditions(item)
		}
		return item, err
	case to.Kind() == reflect.Struct || to.Kind() == reflect.Pointer:
		return value, nil
	case to.Kind() == reflect.Slice:
		if from.Kind() != reflect.Slice {
			return nil, errors.New("it must be a list; put it in brackets, or start each item with a dash")
		}
		return value, nil
	case from.Kind() == reflect.Slice || from.Kind() == reflect.Map:
		return nil, errors.New("it must be a single value; quote it if it has brackets, braces or a colon")
	default:
		return parse(to, fmt.Sprint(value))
	}
}

// checkItem returns an item of a list as a map, unless it has an unknown key.
func (keys keySet) checkItem(value any, remedy string) (map[string]any, error) {
	item, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New(remedy)
	}
	for _, key := range slices.Sorted(maps.Keys(item)) {
		if keys[key] == nil {
			return nil, keys.unknown(key)
		}
	}
	return item, nil
}

// checkConditions refuses one that is left empty, as by a template: without it the grant would be everyone's.
func checkConditions(grant map[string]any) error {
	for _, key := range []string{"scope", "role", "user"} {
		if value, given := grant[key]; given && (value == nil || value == "") {
			return fmt.Errorf("its %s is empty; fill it in, or remove the key to grant this to more users", key)
		}
	}
	return nil
}

// parse reads text as a value of type t. No number may be zero: in a rule that would
// set nothing, where its author meant "keep nothing".
func parse(t reflect.Type, text string) (any, error) {
	switch value := reflect.Zero(t).Interface().(type) {
	case time.Duration:
		return duration.Parse(text)
	case Bytes:
		return ParseBytes(text)
	case subject.Pattern:
		return subject.ParsePattern(text)
	case message.QoS:
		err := value.UnmarshalText([]byte(text))
		return value, err
	case message.Priority:
		err := value.UnmarshalText([]byte(text))
		return value, err
	case slog.Level:
		if value.UnmarshalText([]byte(text)) != nil {
			return nil, fmt.Errorf("%.40q is not a level; use debug, info, warn or error", text)
		}
		return value, nil
	case int, uint64:
		n, err := strconv.Atoi(text)
		if err != nil || n <= 0 {
			return nil, fmt.Errorf("%.40q is not a whole number above zero; write it like 1000", text)
		}
		return n, nil
	case json.Number: // a template's, whose range the API checks
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a whole number; write it like 1000, without a unit", text)
		}
		return json.Number(strconv.FormatInt(n, 10)), nil
	case bool:
		b, err := strconv.ParseBool(text)
		if err != nil {
			return nil, fmt.Errorf("%.40q is neither true nor false", text)
		}
		return b, nil
	default:
		return text, nil
	}
}
