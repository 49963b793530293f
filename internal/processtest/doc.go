// Package processtest tests clusters and bridges from outside, with real nodes, NATS servers and brokers.
//
// Tests that leave NATS alone share three servers, each under a cluster name of its own.
// Those that use the JavaScript SDK run the scripts in the test folder.
package processtest
