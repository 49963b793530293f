package display

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/server/cli/client"
)

// visible returns the lines that a terminal is left with, and fails at a command that a Screen has no use for.
func visible(t *testing.T, output string) string {
	var lines []string
	row := 0
	for _, token := range regexp.MustCompile(`\x1b\[[?\d]*.|\r|[^\x1b\r\n]*\n`).FindAllString(output, -1) {
		var up int
		switch _, err := fmt.Sscanf(token, cursorUp, &up); {
		case err == nil:
			row -= up
		case token == eraseBelow:
			lines = lines[:row]
		case strings.HasSuffix(token, "\n") && row < len(lines):
			lines[row] = token
			row++
		case strings.HasSuffix(token, "\n"):
			lines = append(lines, token)
			row++
		case token != "\r" && token != noWrap[1:] && token != eraseLine && token != wrap:
			t.Errorf("the terminal got %q", token)
		}
	}
	return regexp.MustCompile(`[\d-]+ [\d:.]+ `).ReplaceAllString(strings.Join(lines, ""), "")
}

func TestScreenKeepsOneResultInPlace(t *testing.T) {
	var out strings.Builder
	s := Screen{out: &Output{w: &out, terminal: true}, height: func() int { return 4 }}
	want := func(screen string) {
		t.Helper()
		if got := visible(t, out.String()); got != screen {
			t.Errorf("got\n%swant\n%s", got, screen)
		}
	}
	row := func(name, data string) client.Message { return client.Message{Subject: name, Data: []byte(data)} }

	s.Status("synced")
	want("synced\n")
	_ = s.Window(client.Rows{Total: 70, Offset: 8, Messages: []client.Message{row("/a", "1"), row("/long", "2"), row("/c", "3")}})
	want(" 9 /a    1\n10 /long 2\n9 to 10 of 70 rows  synced\n")
	_ = s.Window(client.Rows{Total: 1, Messages: []client.Message{row("/\x1b[2J", "\"\t\n\u202e\"")}})
	s.Status("lost\x1b[2J")
	want(`1 /\u001b[2J "\u0009\u000a\u202e"` + "\n" + `1 row  lost\u001b[2J` + "\n")
}
