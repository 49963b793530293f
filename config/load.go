package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/tidegate/tidegate/internal/machine"
)

// Load returns valid settings, or an error that names the key and the remedy and never
// holds the secret. Flags beat the TIDEGATE_* variables of environ, which beat the YAML
// file, which beats [Default]. A file of "" is none. Flags are keyed as the file is, with
// dots between sections: "listen", "auth.issuer". A list is replaced whole, never merged.
// The limits on memory that no source gives are fitted to [machine.Memory].
func Load(file string, environ []string, flags map[string]any) (Config, error) {
	loaded, err := Read(file, environ, flags)
	return loaded.Config, err
}

// Loaded is settings, with what a reload must know of their source.
type Loaded struct {
	Config
	FromFile bool // a file gave at least one of them
}

// Read is [Load] for a server, which may reload.
func Read(file string, environ []string, flags map[string]any) (Loaded, error) {
	return load(Bytes(machine.Memory()), file, environ, flags)
}

func load(memory Bytes, file string, environ []string, flags map[string]any) (Loaded, error) {
	l := loader{known: configKeys, given: map[string]bool{}, config: Default(), files: map[string]string{}, filled: map[string]bool{}}
	if file != "" {
		if err := l.file(file); err != nil {
			return Loaded{}, fmt.Errorf("configuration file %q: %w", file, err)
		}
	}
	fromFile := len(l.given) > 0
	if err := l.environment(environ); err != nil {
		return Loaded{}, err
	}
	for _, key := range slices.Sorted(maps.Keys(flags)) {
		if err := l.setInline(key, flags[key]); err != nil {
			return Loaded{}, fmt.Errorf("command line: %w", err)
		}
	}
	given := func(key string) bool { return l.given[key] }
	l.config.Limits.fit(memory, given)
	l.config.History.fit(memory, given)
	l.config.MQTT.fit(memory, given)
	if err := l.config.Validate(); err != nil {
		return Loaded{}, err
	}
	return Loaded{Config: l.config, FromFile: fromFile}, nil
}

// A loader lays settings over the defaults, one at a time.
type loader struct {
	known  keySet
	given  map[string]bool // by any source
	config Config          // the defaults with all that is given

	// Of the source that is being read, by key.
	files  map[string]string // the paths of values
	filled map[string]bool   // it has given a value that is not empty
}

// set decodes after every setting, so that a fault is blamed on the source that has it.
func (l *loader) set(key string, value any) error {
	if l.noteFile(key, value) {
		return nil
	}
	if l.known[key] == nil {
		return l.known.unknown(key)
	}
	l.filled[key] = value != ""
	l.given[key] = true
	return l.config.decode(key, value)
}

// setInline is set for variables and flags, where a list may come as one string.
func (l *loader) setInline(key string, value any) (err error) {
	text, isText := value.(string)
	t := l.known[key]
	if isText && t != nil && t.Kind() == reflect.Slice {
		if value, err = parseList(text); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return l.set(key, value)
}

func parseList(text string) (any, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		return parseYAML([]byte(text))
	}
	list := []any{}
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			list = append(list, item)
		}
	}
	return list, nil
}

func (l *loader) file(path string) error {
	text, err := readText(path)
	if errors.As(err, new(syscall.Errno)) {
		return fmt.Errorf("%w; name a YAML file that can be read", err)
	} else if err != nil {
		return err
	}
	document, err := parseYAML(text)
	if err != nil {
		return err
	}
	if err := l.section("", document); err != nil {
		return err
	}
	return l.endSource()
}

// section sets the keys below prefix. A key without a value sets nothing.
func (l *loader) section(prefix string, value any) (err error) {
	section, ok := value.(map[string]any)
	if !ok && value != nil {
		where := "the top level"
		if prefix != "" {
			where = strings.TrimSuffix(prefix, ".")
		}
		return fmt.Errorf(`%s must hold lines of the form "key: value"`, where)
	}
	for _, name := range slices.Sorted(maps.Keys(section)) {
		key := prefix + name
		switch {
		case strings.Contains(name, ".") && (l.known[key] != nil || slices.Contains(l.known.sections(), key)):
			err = fmt.Errorf("%s is written with a dot; indent each part below the one before", key)
		case slices.Contains(l.known.sections(), key):
			err = l.section(key+".", section[name])
		case section[name] != nil || l.known[key] == nil:
			err = l.set(key, section[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
