// Bench measures Tidegate beside its peers and prints Markdown tables.
//
//	cd bench && go run . [flags] [workload...]
//
// Every run starts fresh servers on loopback, pinned to one core, with the
// load pinned to another. The rows of a table take turns, so that a change in
// the machine's speed falls on all of them. It needs Linux; -h lists the flags
// and the workloads, and docs/performance.md has the method of each.
//
// It is a module of its own, so that the peers stay out of the product's go.mod,
// and it knows Tidegate only from outside.
package main
