package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseYAML reads one document into maps, lists and strings. Each single value stays as
// it was written, like that of a variable: YAML's own typing would turn a secret of
// forty digits into a rounded number.
func parseYAML(text []byte) (document any, err error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, syntaxError(err)
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil || more != nil {
			return nil, errors.New("more follows the first YAML document; remove the --- line or what is left over")
		}
	}
	if err := keepText(&root); err != nil {
		return nil, err
	}
	if err := root.Decode(&document); err != nil {
		return nil, syntaxError(err)
	}
	return document, nil
}

func keepText(node *yaml.Node) error {
	// Unquoted, a secret that starts with ! or & would be read as no secret at all.
	if node.Style&yaml.TaggedStyle != 0 || node.Anchor != "" && node.Tag == "!!null" {
		return fmt.Errorf("line %d: a value starts with ! or &; put it in quotes", node.Line)
	}
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" && node.Tag != "!!merge" {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key is not a plain name; fill in any {{template}}, and quote values that have braces", child.Line)
		}
		if err := keepText(child); err != nil {
			return err
		}
	}
	return nil
}

func syntaxError(err error) error {
	if faults, ok := errors.AsType[*yaml.TypeError](err); ok {
		return fmt.Errorf("it is not valid YAML: %s", strings.Join(faults.Errors, "; "))
	}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.Contains(cause, "unknown anchor") { // which quotes the value, perhaps the secret
		return errors.New("a value starts with * and names no anchor; put it in quotes")
	}
	return fmt.Errorf("it is not valid YAML: %s; indent with spaces, close each bracket, and quote values that start with punctuation", cause)
}
