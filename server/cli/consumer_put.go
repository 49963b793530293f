package cli

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/internal/consume"
	"github.com/tidegate/tidegate/internal/duration"
	"github.com/tidegate/tidegate/internal/fault"
	"github.com/tidegate/tidegate/internal/message"
	"github.com/tidegate/tidegate/internal/wire"
	"github.com/tidegate/tidegate/server/cli/client"
	"github.com/tidegate/tidegate/server/cli/display"
)

// consumerSettings is the body of a PUT. What no flag sets is left out, so the defaults are the server's.
type consumerSettings struct {
	Subject      string   `json:"subject,omitzero"`
	Subjects     []string `json:"subjects,omitzero"`
	Start        string   `json:"start,omitzero"`
	AckTimeoutMS *int64   `json:"ack_timeout_ms,omitzero"`
	MaxAttempts  int      `json:"max_attempts,omitzero"`
	Backoff      struct {
		InitialMS *int64 `json:"initial_ms,omitzero"`
		MaxMS     *int64 `json:"max_ms,omitzero"`
	} `json:"backoff,omitzero"`
	MaxInFlight int              `json:"max_in_flight,omitzero"`
	Ordered     *bool            `json:"ordered,omitzero"`
	Exclusive   bool             `json:"exclusive,omitzero"`
	Priority    message.Priority `json:"priority,omitzero"`
	ByPriority  bool             `json:"by_priority,omitzero"`
	MaxBytes    int64            `json:"max_bytes,omitzero"`
	WhenFull    string           `json:"when_full,omitzero"`
	MaxAge      string           `json:"max_age,omitzero"`
	Webhook     struct {
		URL    string `json:"url"`
		Secret string `json:"secret,omitzero"`
	} `json:"webhook,omitzero"`
	Bridge consume.Target `json:"bridge,omitzero"`

	maxAge         time.Duration
	changePatterns bool
}

func newConsumerPut() *cobra.Command {
	var s consumerSettings
	cmd := asAdmin(&cobra.Command{
		Use:   "put NAME [PATTERN...]",
		Short: "Create a consumer, or replace its settings",
		Long: `Create a consumer of the guaranteed messages that match any PATTERN, or replace the settings
of one. A setting whose flag is left out goes back to its default. Several patterns replace those
that the consumer had. A single one does so only with --change-patterns.

With NAME alone, the consumer follows the one of the server's consumer_templates that makes that name.`,
		Example: `  tidegate consumer put billing '/orders/**' --start oldest --ack-timeout 2m
  tidegate consumer put mail '/signups/*' '/resets/*' --by-priority --max-age 7d
  tidegate consumer put van-07 /vans/07/commands --ordered --exclusive --priority high
  tidegate consumer put crm '/customers/*' --webhook https://crm.example.com/hooks/tidegate
  tidegate consumer put valves '/valves/*/set' --bridge plant
  tidegate consumer put dev-7`,
		Args: s.check,
	}, s.put)
	flags := cmd.Flags()
	flags.BoolVar(&s.changePatterns, "change-patterns", false, "let a single PATTERN replace those that the consumer has")
	flags.Var(choiceFlag(&s.Start, consume.StartNew, consume.StartOldest), "start", "at creation, oldest also takes what history holds (default new)")
	flags.Var(waitFlag(&s.AckTimeoutMS, false), "ack-timeout", "how long a worker has to answer (default 30s)")
	flags.Var(countFlag(&s.MaxAttempts), "max-attempts", "failed attempts that make a dead letter (default 5)")
	flags.Var(waitFlag(&s.Backoff.InitialMS, true), "backoff", "the wait after the first failure, which then doubles; may be 0 (default 1s)")
	flags.Var(waitFlag(&s.Backoff.MaxMS, true), "max-backoff", "the longest such wait (default 1m)")
	flags.Var(countFlag(&s.MaxInFlight), "max-in-flight", "unanswered messages, over all workers (default 100)")
	s.Ordered = flags.Bool("ordered", false, "hold a subject's next message until the one before it is settled (default: on for a webhook or a bridge; --ordered=false turns it off)")
	flags.BoolVar(&s.Exclusive, "exclusive", false, "let a new worker replace the old one")
	flags.Var(priorityFlag(&s.Priority), "priority", "its lane on a worker's connection (default: as the server's rules say)")
	flags.BoolVar(&s.ByPriority, "by-priority", false, "deliver first the messages whose rule has a higher priority")
	flags.Var(sizeFlag(&s.MaxBytes), "max-bytes", "room for its backlog and its dead letters (default 1GiB)")
	flags.Var(choiceFlag(&s.WhenFull, consume.Refuse, consume.Drop), "when-full", "without room, refuse publishes or drop messages (default refuse; drop with --max-age)")
	flags.Var(durationFlag(&s.maxAge, ""), "max-age", "drop a message that has waited this long (default: never)")
	flags.Var(textFlag(&s.Webhook.URL, "URL"), "webhook", "deliver by HTTP POST to this URL, in place of workers")
	flags.Var(textFlag(&s.Webhook.Secret, "SECRET"), "webhook-secret", "what signs those requests (default: the one it has, or a new one)")
	flags.Var(textFlag(&s.Bridge.Name, "NAME"), "bridge", "deliver to the broker of this bridge, in place of workers")
	flags.Var(textFlag(&s.Bridge.Topic, "TOPIC"), "topic", "the topic or routing key there (default: made from each subject)")
	flags.Var(textFlag(&s.Bridge.Exchange, "EXCHANGE"), "exchange", "the exchange there, for AMQP")
	return cmd
}

func (s *consumerSettings) check(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return usagef("give a name and a pattern, as in: billing '/orders/**'")
	case len(args) == 1 && s.hasSettings(cmd):
		return usagef("settings need a pattern, as in: billing '/orders/**'; to follow a template, give the name alone")
	case len(args) == 1:
		return nameFirst(cmd, args)
	case s.Webhook.Secret != "" && s.Webhook.URL == "":
		return usagef("--webhook-secret needs --webhook")
	case !utf8.ValidString(s.Webhook.URL) || !utf8.ValidString(s.Webhook.Secret):
		return usagef("the webhook's URL or secret is not valid UTF-8; give it as text")
	case s.Bridge.Name == "" && s.Bridge != consume.Target{}:
		return usagef("--topic and --exchange need --bridge")
	case s.Bridge.Name != "" && s.Webhook.URL != "":
		return usagef("a consumer delivers to one place; give --bridge or --webhook")
	case !utf8.ValidString(s.Bridge.Name) || !utf8.ValidString(s.Bridge.Topic) || !utf8.ValidString(s.Bridge.Exchange):
		return usagef("the bridge, topic or exchange is not valid UTF-8; give it as text")
	}
	if _, err := parsePatterns(args[1:]); err != nil {
		return err
	}
	return nameFirst(cmd, args)
}

// hasSettings reports whether the command line has any flag of a setting.
func (s *consumerSettings) hasSettings(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("ordered") || !reflect.DeepEqual(*s, consumerSettings{Ordered: s.Ordered})
}

func (s *consumerSettings) put(cmd *cobra.Command, args []string, server *client.Client, out *display.Output) error {
	// The server lets only "subjects" change, so "subject" keeps a mistyped name from taking over another consumer.
	if patterns := args[1:]; len(patterns) > 1 || s.changePatterns {
		s.Subjects = patterns
	} else if len(patterns) == 1 {
		s.Subject = patterns[0]
	}
	if s.maxAge > 0 {
		s.MaxAge = duration.Format(s.maxAge)
	}
	if !cmd.Flags().Changed("ordered") {
		s.Ordered = nil
	}
	consumer, err := server.Consumers().Put(cmd.Context(), args[0], wire.Marshal(s))
	if refused, ok := errors.AsType[*fault.Error](err); ok && refused.Code == fault.Conflict && strings.Contains(refused.Message, `give "subjects"`) {
		return fmt.Errorf("%w\nto change its patterns, add --change-patterns", err)
	}
	if refused, ok := errors.AsType[*fault.Error](err); ok && len(args) == 1 && strings.Contains(refused.Message, "names no pattern") {
		return fmt.Errorf("none of the server's consumer_templates makes the name %q; give a pattern after it, such as '/orders/**'", args[0])
	}
	if err != nil {
		return err
	}
	defer noteTrouble(server, consumer)
	return out.Consumer(consumer)
}
