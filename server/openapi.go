package server

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPISource []byte

// openAPI returns the document as JSON, since not every tool follows YAML's anchors.
var openAPI = sync.OnceValue(func() []byte {
	var document any
	readErr := yaml.Unmarshal(openAPISource, &document)
	text, err := json.Marshal(document)
	if err := errors.Join(readErr, err); err != nil {
		panic(fmt.Errorf("convert the embedded openapi.yaml: %w", err))
	}
	return text
})
