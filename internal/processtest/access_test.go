//go:build unix

package processtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/testkit/rig"
)

const password = "a-password-for-nats"

// An access is how NATS is locked, what opens it, and what does not.
type access struct {
	server       obj
	right, wrong rig.Settings
	complaint    string
}

func TestNodePresentsItsCredentialsToNATS(t *testing.T) {
	t.Parallel()
	for name, a := range map[string]access{
		"password": {
			server:    obj{"authorization": obj{"user": "tidegate", "password": password}},
			right:     rig.Settings{"cluster.nats_user": "tidegate", "cluster.nats_password": password},
			wrong:     rig.Settings{"cluster.nats_user": "tidegate", "cluster.nats_password": password + "2"},
			complaint: "(?i)authorization",
		},
		"token": {
			server:    obj{"authorization": obj{"token": password}},
			right:     rig.Settings{"cluster.nats_token": password},
			wrong:     rig.Settings{"cluster.nats_token": password + "2"},
			complaint: "(?i)authorization",
		},
		"credentials file": operatorAccess(t),
		"TLS":              tlsAccess(t),
	} {
		t.Run(name, func(t *testing.T) {
			c := newClusterOn(t, rig.NATSOptions{Alone: true, Settings: a.server})
			x, y := c.join(a.right), c.join(a.right)
			x.Publish("/a", 1)
			wantHistory([]string{"1"}, y)

			refused := c.add(a.wrong)
			must(t, refused.Start())
			refused.awaitLog(a.complaint)
			if refused.Ready() {
				t.Error("the node with the wrong credentials is ready")
			}
			if shown := x.Log() + refused.Log() + x.command("config", "check"); strings.Contains(shown, password) {
				t.Errorf("the password was shown:\n%s", shown)
			}
		})
	}
}

// The user has just what docs/cluster.md lists, and uses every subject that there is.
func TestDocumentedPermissionsAreEnough(t *testing.T) {
	allowed := obj{"publish": []string{"tidegate.>", "$JS.API.>", "_INBOX.>"}, "subscribe": []string{"tidegate.>", "_INBOX.>"}}
	users := obj{"authorization": obj{"users": []obj{{"user": "node", "password": password, "permissions": allowed}}}}
	c := newClusterOn(t, rig.NATSOptions{Alone: true, Settings: users},
		rig.Settings{"cluster.name": "tidegate", "cluster.nats_user": "node", "cluster.nats_password": password})
	x := c.join()
	x.Publish("/a", 1)
	y := c.join(rig.Settings{"cluster.max_age": "30d"})
	y.awaitLog("installed the checkpoint")
	eventually(t, "the stream has the longer age", func() bool { return x.logged("changed the stream.s limits") || y.logged("changed the stream.s limits") })

	x.stop()
	x.command("cluster", "reset", "--force")
	start(x)
	y.insist("/a", 2)
	wantHistory([]string{"1", "2"}, x, y)
	if log := c.nats[0].Log(); strings.Contains(log, "Violation") {
		t.Errorf("NATS refused something:\n%s", log)
	}
}

// operatorAccess has NATS trust the users of one account, and gives the node a .creds file.
func operatorAccess(t *testing.T) access {
	identity := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		pair, err := create()
		must(t, err)
		public, err := pair.PublicKey()
		must(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		signed, err := claims.Encode(by)
		must(t, err)
		return signed
	}
	credentials := func(account nkeys.KeyPair) rig.Settings {
		user, id := identity(nkeys.CreateUser)
		seed, err := user.Seed()
		must(t, err)
		text, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(id), account), seed)
		must(t, err)
		return rig.Settings{"cluster.nats_credentials_file": writeFile(t, text)}
	}

	operator, operatorID := identity(nkeys.CreateOperator)
	account, accountID := identity(nkeys.CreateAccount)
	stranger, _ := identity(nkeys.CreateAccount)
	_, systemID := identity(nkeys.CreateAccount)
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.DiskStorage, claims.Limits.MemoryStorage = jwt.NoLimit, jwt.NoLimit
	return access{
		server: obj{
			"operator":         sign(jwt.NewOperatorClaims(operatorID), operator),
			"system_account":   systemID,
			"resolver":         "MEMORY",
			"resolver_preload": obj{accountID: sign(claims, operator), systemID: sign(jwt.NewAccountClaims(systemID), operator)},
		},
		right:     credentials(account),
		wrong:     credentials(stranger),
		complaint: "(?i)authorization",
	}
}

// tlsAccess has each side demand the other's certificate. The wrong node trusts another server.
func tlsAccess(t *testing.T) access {
	serverCert, serverKey := selfSigned(t)
	nodeCert, nodeKey := selfSigned(t)
	return access{
		server:    obj{"tls": obj{"cert_file": serverCert, "key_file": serverKey, "ca_file": nodeCert, "verify": true, "timeout": 30}},
		right:     rig.Settings{"cluster.nats_ca_file": serverCert, "cluster.nats_cert_file": nodeCert, "cluster.nats_key_file": nodeKey},
		wrong:     rig.Settings{"cluster.nats_ca_file": nodeCert, "cluster.nats_cert_file": nodeCert, "cluster.nats_key_file": nodeKey},
		complaint: "certificate",
	}
}

func selfSigned(t *testing.T) (certFile, keyFile string) {
	certFile, keyFile = writeFile(t, nil), writeFile(t, nil)
	must(t, testkit.Certify(certFile, keyFile, "127.0.0.1"))
	return certFile, keyFile
}

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, content, 0o600))
	return path
}
