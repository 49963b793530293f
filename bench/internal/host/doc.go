// Package host is what the benchmark needs from Linux: pinning processes to
// cores, reading their CPU time and memory, and describing the machine.
package host
