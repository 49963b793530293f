package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const anySecret = "0123456789abcdef0123456789abcdef"

// imageEnvironment returns the variables that the Dockerfile sets.
func imageEnvironment(t *testing.T) []string {
	return strings.Fields(regexp.MustCompile(`(?m)^ENV (.*)`).FindStringSubmatch(readPage(t, "../Dockerfile"))[1])
}

// wantVoters fails the test unless the nodes are each other's peers, by the given names, and keep their data in the image's volume.
func wantVoters(t *testing.T, byName map[string]Config) {
	t.Helper()
	wantEqual(t, len(byName), 3)
	for name, c := range byName {
		_, port, _ := strings.Cut(c.Cluster.Listen, ":")
		if c.Cluster.Address() != name+":"+port || !c.Cluster.Votes() || c.DataDir != "/data" {
			t.Errorf("%s listens on %s as %s, has the peers %q, and keeps its data in %s", name, c.Cluster.Listen, c.Cluster.Address(), c.Cluster.Peers, c.DataDir)
		}
	}
}

func TestComposeFileMakesACluster(t *testing.T) {
	var file struct {
		Services map[string]struct{ Environment map[string]string }
	}
	text := regexp.MustCompile(`\$\{\w+_SECRET:\?.*\}`).ReplaceAllString(readPage(t, "../compose.yaml"), anySecret)
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	nodes := map[string]Config{}
	for name, service := range file.Services {
		environ := imageEnvironment(t)
		for variable, value := range service.Environment {
			environ = append(environ, variable+"="+value)
		}
		nodes[name] = mustLoad(t, "", environ...)
	}
	wantVoters(t, nodes)
}

// A manifest has what the test needs of any object of Kubernetes.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		NotReadyToo bool   `yaml:"publishNotReadyAddresses"`
		Template    struct {
			Spec struct {
				Containers []struct {
					Env []struct{ Name, Value string }
				}
			}
		}
	}
}

func readManifests(t *testing.T) (all []manifest) {
	for decoder := yaml.NewDecoder(strings.NewReader(readPage(t, "../kubernetes.yaml"))); ; {
		var m manifest
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, m)
	}
}

func TestStatefulSetMakesACluster(t *testing.T) {
	all := readManifests(t)
	ofKind := func(kind string) manifest {
		return all[slices.IndexFunc(all, func(m manifest) bool { return m.Kind == kind })]
	}
	set := ofKind("StatefulSet")
	if !slices.ContainsFunc(all, func(m manifest) bool { return m.Metadata.Name == set.Spec.ServiceName && m.Spec.NotReadyToo }) {
		t.Errorf("no service %s names the pods that are not ready", set.Spec.ServiceName)
	}
	settings := regexp.MustCompile(`/run/secrets/\S+`).ReplaceAllLiteralString(ofKind("ConfigMap").Data["tidegate.yaml"], writeFile(t, anySecret))
	nodes := map[string]Config{}
	for i := range set.Spec.Replicas {
		pod, environ := fmt.Sprint(set.Metadata.Name, "-", i), imageEnvironment(t)
		for _, variable := range set.Spec.Template.Spec.Containers[0].Env {
			environ = append(environ, variable.Name+"="+strings.ReplaceAll(variable.Value, "$(POD_NAME)", pod))
		}
		nodes[pod+"."+set.Spec.ServiceName] = mustLoad(t, settings, environ...)
	}
	wantVoters(t, nodes)
}
