package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/charset"
)

// fileSuffix, after any key, names a file that holds the value, as containers are given their secrets.
const fileSuffix = "_file"

// ReadValue returns the one value that a file holds, without the space around it.
// Its errors leave out the path, which may be a misplaced secret.
func ReadValue(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	value := strings.TrimSpace(string(text))
	if value == "" {
		return "", errors.New("it is empty")
	}
	return value, nil
}

func readText(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	return charset.Decode(content, "")
}

// noteFile reports whether key asks for a setting's value to be read from a file, which [loader.endSource] then does.
func (l *loader) noteFile(key string, value any) bool {
	setting, ok := strings.CutSuffix(key, fileSuffix)
	if !ok || l.known[key] != nil || l.known[setting] == nil {
		return false
	}
	path, _ := value.(string)
	if path != "" {
		l.files[setting] = path
	}
	return true
}

// endSource reads the files that a source has named.
func (l *loader) endSource() error {
	for _, key := range slices.Sorted(maps.Keys(l.files)) {
		if l.filled[key] {
			return fmt.Errorf("%s and %s%s are both set; give one", key, key, fileSuffix)
		}
		value, err := ReadValue(l.files[key])
		if err != nil {
			return fmt.Errorf("%s%s: %w; name a file that holds the value", key, fileSuffix, err)
		}
		if err := l.setInline(key, value); err != nil {
			return err
		}
	}
	clear(l.files)
	clear(l.filled)
	return nil
}
