// kubectl-keyturn runs keyturn's cluster side once, as `kubectl keyturn`.
package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth providers that kubectl has

	"keyturn.dev/keyturn/internal/cluster/cli"
	"keyturn.dev/keyturn/internal/cluster/flags"
	"keyturn.dev/keyturn/internal/cluster/gc"
	"keyturn.dev/keyturn/internal/cluster/kube"
	"keyturn.dev/keyturn/internal/cluster/ops"
	"keyturn.dev/keyturn/internal/cluster/roll"
)

func main() { os.Exit(run()) }

func run() int {
	p := &plugin{config: genericclioptions.NewConfigFlags(true), roll: roll.DefaultPolicy, gc: gc.DefaultPolicy}
	root := &cobra.Command{
		Use:   "kubectl-keyturn",
		Short: "Roll pods when a followed Secret changes, and collect old copies",
		Long: `The cluster side of keyturn, run once. keyturn-controller does the same continuously.

Exit status: 0 done, 1 failed, 2 bad usage.`,
		Example: `  kubectl keyturn status -A
  kubectl keyturn sync -n apps
  kubectl keyturn gc -n apps --dry-run`,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl keyturn"},
	}
	p.config.AddFlags(root.PersistentFlags())
	root.AddCommand(p.statusCommand(), p.syncCommand(), p.gcCommand(), p.holdCommand(), p.releaseCommand())
	return flags.Main(root)
}

// plugin holds the flags that several commands have.
type plugin struct {
	config        *genericclioptions.ConfigFlags
	allNamespaces bool
	dryRun        bool
	roll          roll.Policy
	gc            gc.Policy
}

func (p *plugin) addAllNamespaces(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&p.allNamespaces, "all-namespaces", "A", false, "work in every namespace")
}

func (p *plugin) addDryRun(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.dryRun, "dry-run", false, "say what would be done, and write nothing")
}

func (p *plugin) session(cmd *cobra.Command, args []string) (cli.Session, error) {
	session := cli.Session{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()}
	if p.allNamespaces && len(args) > 0 {
		return session, flags.Usage(errors.New("a name needs one namespace; use -n instead of -A"))
	}
	config, err := p.config.ToRESTConfig()
	if err != nil {
		return session, err
	}
	if !p.allNamespaces {
		if session.Namespace, _, err = p.config.ToRawKubeConfigLoader().Namespace(); err != nil {
			return session, err
		}
	}
	client, err := kube.New(config)
	session.Ops = &ops.Ops{Client: client, DryRun: p.dryRun, Roll: p.roll, GC: p.gc}
	return session, err
}
