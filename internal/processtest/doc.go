// Package processtest tests a cluster from outside, with real nodes and real NATS servers.
//
// Tests that leave NATS alone share three servers, each under a cluster name of its own.
// Those that use the JavaScript SDK run the scripts in the test folder.
package processtest
