package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/config"
	"github.com/tidegate/tidegate/internal/machine"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/server"
	"github.com/tidegate/tidegate/server/cli/local"
	"github.com/tidegate/tidegate/server/demo"
	"github.com/tidegate/tidegate/server/demo/orders"
)

type serveCommand struct {
	settings settings
	demo     bool
}

func newServe() *cobra.Command {
	var c serveCommand
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server. Unless configured otherwise, it is closed to anyone without a token.
Flags beat TIDEGATE_* variables, which beat the configuration file.

SIGHUP, like "tidegate reload", has it read its configuration again.
SIGINT or SIGTERM stops it gracefully, within ten seconds. A second signal stops it at once.`,
		Example: `  tidegate serve --demo
  tidegate serve --listen :8080 --data-dir /var/lib/tidegate
  tidegate serve --config tidegate.yaml`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	c.settings.addFlags(cmd)
	c.settings.addListenFlag(cmd)
	cmd.Flags().BoolVar(&c.demo, "demo", false, "publish a made-up fleet and orders, and open "+string(demo.Subjects)+" to callers without a token")
	return cmd
}

// load returns the settings, with what the demo adds to them.
func (c *serveCommand) load() (config.Loaded, error) {
	cfg, err := config.Read(c.settings.configFile(), os.Environ(), c.settings.flags())
	anyone := &cfg.Auth.Anonymous
	if c.demo {
		anyone.Subscribe = append(anyone.Subscribe, demo.Subjects, orders.Subjects)
		anyone.Publish = append(anyone.Publish, demo.Subjects)
	}
	return cfg, err
}

func (c *serveCommand) run(cmd *cobra.Command, _ []string) error {
	hangups := catchHangups()
	first, err := c.load()
	if err != nil {
		return err
	}
	cfg := first.Config
	loadAgain, level := rereading(c.settings.configFile(), c.load), new(slog.LevelVar)
	level.Set(cfg.LogLevel)
	options := &slog.HandlerOptions{Level: level}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if cfg.LogFormat == "json" {
		log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}

	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, stop := untilSignal(cmd.Context())
	defer stop()

	machine.LimitHeap()
	beside.Go(func() { limitHeadroom(ctx) })
	srv, err := server.Open(cfg, log)
	if err != nil {
		return err
	}
	srv.ReloadFrom(first, loadAgain, level)
	beside.Go(func() { reloadAt(ctx, hangups, srv) })
	at := local.URL(srv.Addr().String(), cfg.TLS.Enabled())
	if announcement, err := local.Announce(cfg.DataDir, at); err != nil {
		log.Warn("cannot record the address in the data directory, so commands need --url and --token", "error", err)
	} else {
		defer announcement.Close()
	}

	b := banner{cfg: cfg, configFile: c.settings.configFile(), bound: srv.Addr().String(), url: at, program: programName(), demo: c.demo}
	b.mqtt, b.mqttTLS = srv.MQTTAddrs()
	fmt.Fprint(cmd.OutOrStdout(), b)
	if c.demo {
		if tcp, ok := srv.Addr().(*net.TCPAddr); ok && !tcp.IP.IsLoopback() {
			log.Warn("the demo listens beyond loopback: anyone who can reach it may read and publish "+string(demo.Subjects), "listen", cfg.Listen)
		}
		beside.Go(func() { runDemo(ctx, srv, cfg.Delivery, log) })
		beside.Go(func() { orders.Run(ctx, srv, demo.Reader{Node: srv}, orders.Count, log) })
	}
	beside.Go(func() { tendMemory(ctx) })
	return srv.Serve(ctx)
}

func runDemo(ctx context.Context, srv *server.Server, delivery message.QoS, log *slog.Logger) {
	var commands demo.Commands
	if delivery != message.Standard { // which has no consumers
		queues := demo.NewQueues(srv)
		defer queues.Close()
		commands = queues
	}
	demo.Run(ctx, srv, commands, log)
}
