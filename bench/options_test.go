//go:build linux

package main

import (
	"io"
	"strings"
	"testing"
)

func TestBadCommandLinesNameTheRemedy(t *testing.T) {
	for line, want := range map[string]string{
		"tikcer":         "choose from ticker, ticker-rate, broadcast",
		"-servers other": "choose from tidegate, bun",
		"idle -runs 1":   "flags go before the workloads",
		"-runs 0":        "-runs must be greater than zero",
		"-rows (":        "-rows: error parsing regexp",
		"-fast":          "-h lists the flags",
	} {
		if _, err := parseOptions(strings.Fields(line), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q", line, err, want)
		}
	}
}
