package load

import (
	"fmt"
	"testing"
)

func TestWindowTellsChangesFromRowsThatWerePushedIn(t *testing.T) {
	var w window
	step := func(atTop bool, result string, messages ...string) string {
		t.Helper()
		for _, fields := range messages {
			if err := w.add([]byte(`{"op":"message","id":1,` + fields + `}`)); err != nil {
				t.Fatal(err)
			}
		}
		changed, err := w.finish([]byte(`{"op":"window","id":1,"total":9,"rows":`+result+`}`), atTop)
		if err != nil {
			t.Fatal(err)
		}
		var texts [][]byte
		for _, r := range w.rows {
			texts = append(texts, r.text)
		}
		return fmt.Sprintf("%s %s", texts, changed)
	}
	for _, c := range [][2]string{
		{step(true, `[3]`, `"subject":"/a","data":10`, `"subject":"/b","data":2000`, `"subject":"/c","data":30`), "[10 2000 30] []"},
		{step(true, `[[0,1],1,[2,1]]`, `"subject":"/b","patch":[1,-2,"5"]`), "[10 250 30] [250]"},
		{step(false, `[1,[0,1],1,[1,1],1]`, `"subject":"/d","data":5`, `"subject":"/e","data":15`, `"subject":"/f","data":99`), "[5 10 15 250 99] [15]"},
		{step(true, `[1,[0,2]]`, `"subject":"/g","data":1`), "[1 5 10] [1]"},
	} {
		if c[0] != c[1] {
			t.Errorf("got rows and changes %s, want %s", c[0], c[1])
		}
	}
	if w.add([]byte(`{"op":"message","id":1,"subject":"/b","patch":[1]}`)) == nil {
		t.Error("a patch without a base was taken")
	}
}
