// Innocent runs the benchmark's innocent user. It is a process of its own, so that
// its delays are the server's and not those of a busy load generator.
//
//	innocent address token
//
// It writes "ready" as JSON and starts. When a line comes on its input, it stops and
// writes its result as JSON. It ends with its input.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"os"

	"github.com/tidegate/tidegate/bench/internal/client"
	"github.com/tidegate/tidegate/bench/internal/innocent"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: innocent address token")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(addr, token string) error {
	user := client.NewUser(addr, token, net.IPv4(127, 0, 0, 2))
	defer user.Close()
	in, err := innocent.Join(context.Background(), user)
	if err != nil {
		return err
	}
	defer in.Close()

	input, output := bufio.NewReader(os.Stdin), json.NewEncoder(os.Stdout)
	if err := output.Encode("ready"); err != nil {
		return err
	}
	stop := make(chan struct{})
	go func() {
		defer close(stop)
		_, _ = input.ReadString('\n') // The end of the input stops it too.
	}()
	if err := output.Encode(in.Run(context.Background(), stop)); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, input)
	return err
}
