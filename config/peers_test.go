package config

import (
	"strings"
	"testing"
)

var clusterSecrets = []string{"TIDEGATE_AUTH_SECRET=" + strings.Repeat("a", 32), "TIDEGATE_CLUSTER_SECRET=" + strings.Repeat("b", 32)}

func TestNodeVotesIfItsAddressIsAPeerHoweverThatIsWritten(t *testing.T) {
	const peers = "peers: ['10.0.0.1:7422', 'Push-2.example.com:7422', '[fd00:0::3]:7422']"
	for own, votes := range map[string]bool{
		"listen: 10.0.0.1:7422":                                  true,
		"listen: '[::ffff:10.0.0.1]:7422'":                       true,
		"listen: '[FD00::3]:7422'":                               true,
		"listen: ':7422', advertise: 'push-2.example.com:7422'":  true,
		"listen: 10.0.0.1:7423":                                  false,
		"listen: 10.0.0.1:7422, advertise: 'p4.example.com:443'": false,
	} {
		c := mustLoad(t, "cluster: {"+peers+", "+own+"}", clusterSecrets...).Cluster
		if !c.Enabled() || c.Votes() != votes {
			t.Errorf("with %s, the node votes: %t", own, c.Votes())
		}
	}
}

func TestPeersThatCouldNotMakeASafeClusterAreRefused(t *testing.T) {
	const three = "peers: [a:1, b:1, c:1]"
	for text, words := range map[string]string{
		"listen: a:1":                                  "cluster.peers: it is empty",
		"listen: a:1, peers: [a:1, b:1]":               "it lists 2",
		"listen: a:1, peers: [a:1, b:1, c:1, d:1]":     "further nodes join without being listed",
		"listen: a:1, peers: [a:1], replicas: 1":       "it lists 1",
		"listen: a:1, peers: [a:1, b:1, A:1]":          `cluster.peers[2]: "A:1" is listed twice`,
		"listen: a:1, peers: [a:1, b, c:1]":            "cluster.peers[1]",
		"listen: a:1, peers: [a:1, 'nats://b:1', c:1]": "cluster.peers[1]",
		"listen: a:1, peers: [a:1, b:1, '0.0.0.0:1']":  "names no machine",
		three:                    "cluster.listen",
		three + ", listen: a:0":  "cluster.listen",
		three + ", listen: ':1'": "cluster.advertise: cluster.listen is every interface",
		three + ", listen: a:1, nats_urls: ['nats://n:1'] ": "give one or the other",
	} {
		_, err := Load(writeFile(t, "cluster: {"+text+"}"), clusterSecrets, nil)
		wantError(t, text, err, words)
	}
	_, err := Load(writeFile(t, "cluster: {"+three+", listen: a:1, secret: short}"), nil, nil)
	wantError(t, "a short secret", err, "cluster.secret: it is 5 bytes long")
	wantError(t, "no auth key", err, "cluster.peers: the nodes of a cluster must share a key")
}
