package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/config"
)

// settings are the flags that lead to a server's configuration.
type settings struct {
	file    string
	dataDir string
	listen  string
}

func (s *settings) addFlags(cmd *cobra.Command) {
	cmd.Flags().Var(textFlag(&s.file, "FILE"), "config", "the server's YAML configuration (or TIDEGATE_CONFIG)")
	cmd.Flags().Var(textFlag(&s.dataDir, "DIR"), "data-dir", "the server's data directory (default "+config.Default().DataDir+")")
}

func (s *settings) addListenFlag(cmd *cobra.Command) {
	cmd.Flags().Var(textFlag(&s.listen, "ADDR"), "listen", "host and port; port 0 picks a free one (default "+config.Default().Listen+")")
}

func (s *settings) configFile() string {
	return cmp.Or(s.file, os.Getenv("TIDEGATE_CONFIG"))
}

func (s *settings) load() (config.Config, error) {
	return config.Load(s.configFile(), os.Environ(), s.flags())
}

// flags returns the settings that the command line gives, by key.
func (s *settings) flags() map[string]any {
	flags := map[string]any{}
	for key, value := range map[string]string{"data_dir": s.dataDir, "listen": s.listen} {
		if value != "" {
			flags[key] = value
		}
	}
	return flags
}
