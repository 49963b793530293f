package mqtt

import (
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/subject"
)

// maxUnindexed is how many subscriptions are quicker to try one by one than an index is worth in memory.
const maxUnindexed = 16

// A table finds a connection's subscriptions by their text, and by a subject. The zero value is empty.
type table struct {
	list  []*subscription               // sorted by text
	index *subject.Index[*subscription] // of those that are not shared; nil until a subject is looked up among many
}

func (t *table) search(text string) (i int, found bool) {
	return slices.BinarySearchFunc(t.list, text, func(s *subscription, text string) int { return strings.Compare(s.Text, text) })
}

// find returns the subscription with the given text, or nil.
func (t *table) find(text string) *subscription {
	i, found := t.search(text)
	if !found {
		return nil
	}
	return t.list[i]
}

func (t *table) add(s *subscription) {
	i, _ := t.search(s.Text)
	t.list = slices.Insert(t.list, i, s)
	t.file(s)
}

func (t *table) file(s *subscription) {
	if t.index != nil && s.Group == "" {
		for _, p := range s.Patterns {
			t.index.Add(p, s)
		}
	}
}

func (t *table) remove(s *subscription) {
	i, _ := t.search(s.Text)
	t.list = slices.Delete(t.list, i, i+1)
	if t.index != nil {
		for _, p := range s.Patterns {
			t.index.Remove(p, s)
		}
	}
}

// match appends the subscriptions that are not shared, and whose patterns select name. No two patterns of a filter overlap, so each comes once.
func (t *table) match(found []*subscription, name subject.Subject) []*subscription {
	if t.index == nil && len(t.list) > maxUnindexed {
		t.index = new(subject.Index[*subscription])
		for _, s := range t.list {
			t.file(s)
		}
	}
	if t.index != nil {
		return t.index.Match(found, name)
	}
	for _, s := range t.list {
		if s.Group == "" && s.Patterns.Match(name) {
			found = append(found, s)
		}
	}
	return found
}
