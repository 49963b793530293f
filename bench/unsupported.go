//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "bench: the benchmark needs Linux, to pin processes to cores and read their CPU time and memory")
	os.Exit(1)
}
