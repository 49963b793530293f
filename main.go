// Tidegate pushes messages to browsers and devices over WebSockets.
// Run tidegate --help for its commands.
package main

import (
	"os"

	"github.com/tidegate/tidegate/server/cli"
)

func main() {
	os.Exit(cli.Main())
}
