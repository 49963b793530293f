//go:build unix

package processtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/tidegate/tidegate/internal/testkit/rig"
)

const (
	rabbitServer   = "/usr/lib/rabbitmq/bin/rabbitmq-server" // the one on the path changes the user
	rabbitUser     = "tidegate"
	rabbitPassword = "a-password-for-rabbitmq"
	rabbitVHost    = "shop"
	rabbitCookie   = "a-cookie-for-tests"
	rabbitLargest  = 450 << 10 // bytes of a message
)

// A rabbit is a RabbitMQ whose every port is on loopback.
type rabbit struct {
	*rig.Broker
	tlsAddr, erlangAddr   string
	passwordFile, caFile  string
	clientCert, clientKey string // of rabbitUser
}

func startRabbit(c *cluster) *rabbit {
	t := c.t
	_, err := os.Stat(rabbitServer)
	need(t, "Debian's rabbitmq-server", err)
	port := func(addr string) string {
		_, port, err := net.SplitHostPort(addr)
		must(t, err)
		return port
	}

	// Left to itself, Erlang starts an epmd that listens everywhere and outlives it.
	epmd, err := c.rig.AddBroker("epmd")
	must(t, err)
	epmd.Command = []string{"epmd", "-address", "127.0.0.1", "-port", port(epmd.Addr)}
	must(t, epmd.Start())
	must(t, epmd.AwaitReady(patiently(t)))

	r := &rabbit{passwordFile: writeFile(t, []byte(rabbitPassword+"\n"))}
	r.Broker, err = c.rig.AddBroker("rabbitmq")
	must(t, err)
	r.tlsAddr, err = rig.FreeAddr()
	must(t, err)
	r.erlangAddr, err = rig.FreeAddr()
	must(t, err)
	var serverKey, clientCA string
	r.caFile, serverKey = selfSigned(t)
	clientCA, r.clientCert, r.clientKey = issueRabbitCertificate(t)

	file := func(name, text string) string {
		path := filepath.Join(r.Dir, name)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	file(".erlang.cookie", rabbitCookie)
	r.Command = []string{rabbitServer}
	r.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + r.Dir, "LANG=C.UTF-8",
		"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the broker, so a kill reaches it
		"ERL_EPMD_PORT=" + port(epmd.Addr), "ERL_CRASH_DUMP_SECONDS=0",
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 1:1 +SDcpu 1:1 +SDio 1 +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME=rabbit@localhost", "RABBITMQ_DIST_PORT=" + port(r.erlangAddr),
		"RABBITMQ_MNESIA_BASE=" + r.DataDir(), "RABBITMQ_LOG_BASE=" + r.Dir, "RABBITMQ_LOGS=-",
		"RABBITMQ_CONF_ENV_FILE=" + file("env.conf", ""),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + file("advanced.config", "[]."),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + file("plugins", "[rabbitmq_auth_mechanism_ssl]."),
		"RABBITMQ_CONFIG_FILE=" + file("rabbitmq.conf", fmt.Sprintf(`
listeners.tcp.1 = %s
listeners.ssl.1 = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.cacertfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
default_user = %s
default_pass = %s
default_vhost = %s
max_message_size = %d
`, r.Addr, r.tlsAddr, r.caFile, serverKey, clientCA, rabbitUser, rabbitPassword, rabbitVHost, rabbitLargest)),
	}
	r.start(t)
	return r
}

func (r *rabbit) start(t *testing.T) {
	t.Helper()
	boot(t, r.Broker)
	eventually(t, "RabbitMQ has started", func() bool { return strings.Contains(r.Log(), "Server startup complete") })
}

// call runs a function in the broker, as rabbitmqctl would, but without starting another Erlang.
func (r *rabbit) call(t *testing.T, function string) {
	t.Helper()
	out, err := exec.CommandContext(patiently(t), "erl_call", "-address", r.erlangAddr, "-c", rabbitCookie, "-a", function).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", function, err, out)
	}
}

// bridge returns the settings of the bridge named rabbit.
func (r *rabbit) bridge(changes obj) obj {
	b := obj{"name": "rabbit", "type": "amqp", "servers": []string{r.Addr}, "vhost": rabbitVHost, "user": rabbitUser, "password_file": r.passwordFile}
	maps.Copy(b, changes)
	return b
}

// issueRabbitCertificate makes what selfSigned cannot: a certificate from a CA, with the user's name.
func issueRabbitCertificate(t *testing.T) (caFile, certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	file := func(kind string, der []byte, err error) string {
		must(t, err)
		return writeFile(t, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "CA"}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	caFile = file("CERTIFICATE", der, err)
	user := &x509.Certificate{Subject: pkix.Name{CommonName: rabbitUser}, NotBefore: from, NotAfter: until}
	der, err = x509.CreateCertificate(rand.Reader, user, ca, key.Public(), key)
	certFile = file("CERTIFICATE", der, err)
	der, err = x509.MarshalPKCS8PrivateKey(key)
	return caFile, certFile, file("PRIVATE KEY", der, err)
}

// A rabbitClient is the application on the broker's side.
type rabbitClient struct {
	*amqp091.Channel
	t *testing.T
}

func (r *rabbit) client(t *testing.T) rabbitClient {
	t.Helper()
	conn, err := amqp091.Dial(fmt.Sprintf("amqp://%s:%s@%s/%s?heartbeat=60", rabbitUser, rabbitPassword, r.Addr, rabbitVHost))
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	ch, err := conn.Channel()
	must(t, err)
	must(t, ch.Confirm(false))
	return rabbitClient{ch, t}
}

// declare makes a topic exchange, and a queue of the same name that takes everything from it.
func (c rabbitClient) declare(name string) {
	c.t.Helper()
	must(c.t, c.ExchangeDeclare(name, "topic", true, false, false, false, nil))
	_, err := c.QueueDeclare(name, true, false, false, false, nil)
	must(c.t, err)
	must(c.t, c.QueueBind(name, "#", name, false, nil))
}

// send returns once the broker has the messages on disk.
func (c rabbitClient) send(exchange, key string, messages ...amqp091.Publishing) {
	c.t.Helper()
	var confirmations []*amqp091.DeferredConfirmation
	for _, m := range messages {
		m.DeliveryMode = amqp091.Persistent
		confirmation, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
		must(c.t, err)
		confirmations = append(confirmations, confirmation)
	}
	ctx := patiently(c.t)
	for _, confirmation := range confirmations {
		if acked, err := confirmation.WaitContext(ctx); !acked {
			c.t.Fatalf("the broker did not confirm a message: %v", err)
		}
	}
}

func (c rabbitClient) state(queue string) amqp091.Queue {
	c.t.Helper()
	state, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	must(c.t, err)
	return state
}

// drain takes all that a queue holds.
func (c rabbitClient) drain(queue string) []amqp091.Delivery {
	c.t.Helper()
	all := make([]amqp091.Delivery, c.state(queue).Messages)
	deliveries, err := c.Consume(queue, "drain", true, false, false, false, nil)
	must(c.t, err)
	ctx := patiently(c.t)
	for i := range all {
		select {
		case all[i] = <-deliveries:
		case <-ctx.Done():
			c.t.Fatalf("got %d of the %d messages in %s", i, len(all), queue)
		}
	}
	must(c.t, c.Cancel("drain", false))
	return all
}

func amqpMessage(id, body string) amqp091.Publishing {
	return amqp091.Publishing{MessageId: id, Body: []byte(body)}
}
