//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/tidegate/tidegate/bench/internal/innocent"
	"github.com/tidegate/tidegate/bench/internal/load"
)

var innocentProgram = program{"innocent", func(ctx context.Context, _ options, dir string) (string, error) {
	return goBuild(ctx, "innocent", filepath.Join(dir, "innocent"))
}}

// besideInnocent runs work while the innocent user keeps its schedule, and returns what that user saw.
func besideInnocent(t target, work func() error) (result innocent.Result, _ error) {
	cmd := t.site.command(innocentProgram, t.addr, load.NewUserToken(secret, "innocent", innocent.Permissions))
	input, err := cmd.StdinPipe()
	if err != nil {
		return result, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return result, err
	}
	p, err := t.site.start(innocentProgram.name, cmd, t.site.cores.two...)
	if err != nil {
		return result, err
	}
	defer p.kill()

	answers := json.NewDecoder(output)
	if err := answers.Decode(new(string)); err != nil {
		return result, fmt.Errorf("start the innocent: %w", err)
	}
	if err := work(); err != nil {
		return result, err
	}
	if _, err = io.WriteString(input, "stop\n"); err == nil {
		err = answers.Decode(&result)
	}
	if err != nil {
		return result, fmt.Errorf("stop the innocent: %w", err)
	}
	return result, nil
}

// complaints returns what the innocent was refused and what it lost.
func complaints(r innocent.Result) (remarks []string) {
	if r.Refusals.Total > 0 {
		remarks = append(remarks, "the innocent's refusals: "+r.Refusals.Detail)
	}
	if r.Gaps.Total > 0 {
		remarks = append(remarks, "the innocent's gaps: "+r.Gaps.Detail)
	}
	return remarks
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
