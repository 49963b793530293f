package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/spelling"
)

// configKeys are the dotted keys that may be given at the top, with their types.
var configKeys = keysOf(reflect.TypeFor[Config]())

// A keySet maps dotted keys to the types of their values.
type keySet map[string]reflect.Type

func keysOf(section reflect.Type) keySet {
	keys := keySet{}
	for field := range section.Fields() {
		name := field.Tag.Get("config")
		if field.Type.Kind() != reflect.Struct {
			keys[name] = field.Type
			continue
		}
		for inner, t := range keysOf(field.Type) {
			keys[name+"."+inner] = t
		}
	}
	return keys
}

func (keys keySet) names() []string {
	return slices.Sorted(maps.Keys(keys))
}

// sections returns the names that hold other keys, such as auth and auth.anonymous.
func (keys keySet) sections() []string {
	var sections []string
	for _, key := range keys.names() {
		dot := strings.LastIndexByte(key, '.')
		if dot >= 0 {
			sections = append(sections, key[:dot])
		}
	}
	return sections
}

// unknown returns the error for a key that is not in the set.
func (keys keySet) unknown(key string) error {
	// In {secret:abc} the missing space makes the value part of the key.
	end := strings.IndexAny(key, ":= ")
	if end >= 0 {
		return fmt.Errorf("unknown key that starts with %.80q; put a colon and a space between a key and its value", key[:end+1])
	}
	known := append(keys.names(), keys.sections()...)
	last := func(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
	misplaced := slices.DeleteFunc(slices.Clone(known), func(other string) bool { return last(other) != last(key) })
	if len(misplaced) > 0 {
		return fmt.Errorf(`unknown key %.80q; did you mean "%s"?`, key, strings.Join(misplaced, `" or "`))
	}
	return fmt.Errorf("unknown key %.80q; did you mean %q?", key, spelling.Nearest(key, known))
}
