package config

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"regexp"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidegate/tidegate/internal/duration"
)

// redacted is refused as a placeholder, so printed settings cannot be used by mistake.
const redacted = "<redacted>"

// YAML returns the settings in the form of a configuration file, with secrets redacted.
func (c Config) YAML() ([]byte, error) {
	for _, secret := range c.secrets() {
		if *secret != "" {
			*secret = redacted
		}
	}
	c.Cluster.NATSURLs, c.Cluster.NATSMonitorURLs = withoutUsers(c.Cluster.NATSURLs), withoutUsers(c.Cluster.NATSMonitorURLs)
	c.Auth.JWKSURL = withoutUsers([]string{c.Auth.JWKSURL})[0]
	c.Auth.AuthorizeURL = query.ReplaceAllString(withoutUsers([]string{c.Auth.AuthorizeURL})[0], "?"+redacted)
	c.Templates = c.Templates.redacted()
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(nodeOf(reflect.ValueOf(c))), encoder.Close()); err != nil {
		return nil, fmt.Errorf("write the settings as YAML: %w", err)
	}
	return text.Bytes(), nil
}

var userInfo, query = regexp.MustCompile(`^(\w+://)?.*@`), regexp.MustCompile(`\?.*`)

// withoutUsers redacts the user and the password of each URL.
func withoutUsers(addresses []string) []string {
	clean := make([]string, len(addresses))
	for i, address := range addresses {
		clean[i] = userInfo.ReplaceAllString(address, "${1}"+redacted+"@")
	}
	return clean
}

// isListItem reports whether v is an item of a list, or a part of one. Its zero fields are unset.
func isListItem(v reflect.Value) bool {
	return itemExamples[v.Type()] != ""
}

func nodeOf(v reflect.Value) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Struct:
		node.Kind = yaml.MappingNode
		for field, value := range v.Fields() {
			if !isListItem(v) || !value.IsZero() {
				node.Content = append(node.Content, nodeOf(reflect.ValueOf(field.Tag.Get("config"))), nodeOf(value))
			}
		}
	case reflect.Slice:
		node.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			node.Content = append(node.Content, nodeOf(item))
		}
	case reflect.String:
		node.SetString(v.String())
	default:
		node.Value = format(v.Interface())
	}
	return node
}

// format is the inverse of parse.
func format(value any) string {
	switch value := value.(type) {
	case time.Duration:
		return duration.Format(value)
	case slog.Level:
		return strings.ToLower(value.String())
	default:
		return fmt.Sprint(value)
	}
}
