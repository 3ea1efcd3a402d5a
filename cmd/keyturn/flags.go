package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/host"
	"keyturn.dev/keyturn/render"
)

// filterFlags are the flags of the filter, which explain and diff share.
type filterFlags struct {
	config                         render.Config
	configMaps, tls, tlsLock       bool
	reloaderAnnotations, noHashKey bool
	helmVersion                    string
	configFile, hashKeyFile        string
	issuer, maxInput               string
	settings                       []string
	strict, quiet                  bool
}

func (f *filterFlags) register(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&f.configFile, "config", "", "read a Config from `FILE`; flags win over it")
	flags.StringVarP(&f.config.Namespace, "namespace", "n", "", "the `NAMESPACE` of objects that state none; never written to them")
	flags.StringVar(&f.config.Release, "release", "", "the `NAME` of the chain (default: the app.kubernetes.io/instance label)")
	flags.BoolVar(&f.configMaps, "configmaps", false, "pin ConfigMaps too")
	flags.StringSliceVar(&f.config.Retain, "retain", nil, "`HOSTS` that must not prune old copies: argocd, flux, helm or none\n(default: argocd,flux, and helm under a Helm that can keep them)")
	flags.StringVar(&f.helmVersion, "helm-version", "", "the `VERSION` of Helm that installs the output (default: that of the Helm that runs keyturn)")
	flags.StringSliceVar(&f.config.Include, "include", nil, "handle only names that match `GLOB`; repeatable")
	flags.StringSliceVar(&f.config.Exclude, "exclude", nil, "leave names that match `GLOB` alone; repeatable")
	flags.BoolVar(&f.reloaderAnnotations, "reloader-annotations", false, "leave nothing to Reloader, and take its excludes as keyturn.dev/ignore")
	flags.StringVar(&f.hashKeyFile, "hash-key-file", "", "key every hash with the content of `FILE` (default: $"+host.HashKeyVariable+")")
	flags.BoolVar(&f.noHashKey, "no-hash-key", false, "run without a key, so that a name can be used to guess a Secret (default: $"+host.NoHashKeyVariable+")")
	flags.BoolVar(&f.tls, "tls", false, "add a cert-manager chain")
	flags.StringVar(&f.issuer, "tls-issuer", "", "issue leaves from `Kind[.group]/name`, and add no CA")
	flags.BoolVar(&f.tlsLock, "tls-lock", false, "stamp every object with the TLS mode, so that the cluster can refuse a change")
	flags.StringArrayVar(&f.settings, "tls-setting", nil, "fold `KEY=VALUE` into the TLS hash; repeatable")
	flags.StringVar(&f.maxInput, "max-input", "256MiB", "refuse more input than `SIZE`")
	flags.BoolVar(&f.strict, "strict", false, "make warnings errors")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "hide warnings")
	completeWith(cmd, "retain", config.RetainArgoCD, config.RetainFlux, config.RetainHelm, config.RetainNone)
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func (f *filterFlags) options(cmd *cobra.Command) (render.Options, error) {
	opts := render.Options{Strict: f.strict}
	fromFlags, err := f.flagConfig(cmd)
	if err != nil {
		return opts, err
	}
	if opts.MaxInput, err = parseSize(f.maxInput); err != nil {
		return opts, err
	}
	fromFile, err := f.fileConfig(cmd, opts.MaxInput)
	if err != nil {
		return opts, err
	}
	opts.Config = config.Layer(fromFile, fromFlags)
	if opts.HelmVersion = f.helmVersion; opts.HelmVersion == "" && opts.Config.Retain == nil {
		opts.HelmVersion = string(host.InstallingHelm())
	}
	opts.HashKey, err = host.HashKey(f.hashKeyFile)
	return opts, err
}

func (f *filterFlags) fileConfig(cmd *cobra.Command, limit int64) (render.Config, error) {
	if f.configFile == "" {
		return render.Config{}, nil
	}
	inputs, err := host.ReadInputs([]string{f.configFile}, cmd.InOrStdin(), limit)
	if err != nil {
		return render.Config{}, fmt.Errorf("--config: %w", err)
	}
	if len(inputs) > 1 {
		return render.Config{}, usagef("--config: %s is a directory; name one file", f.configFile)
	}
	return render.ParseConfig(inputs[0])
}

func (f *filterFlags) flagConfig(cmd *cobra.Command) (render.Config, error) {
	c := f.config
	// An unset shell variable must not pass for "no key" or "no Config".
	for _, name := range []string{"hash-key-file", "config", "tls-issuer", "helm-version"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return c, usagef("--%s is empty; give it a value, or leave it out", name)
		}
	}
	if f.helmVersion != "" && !config.HelmVersion(f.helmVersion).IsValid() {
		return c, usagef("--helm-version: %q is not a version; write it as in 3.22.1", f.helmVersion)
	}
	var err error
	if cmd.Flags().Changed("no-hash-key") {
		c.NoHashKey = &f.noHashKey
	} else if c.NoHashKey, err = host.NoHashKey(); err != nil {
		return c, usageError{err}
	}
	if cmd.Flags().Changed("configmaps") {
		c.ConfigMaps = &f.configMaps
	}
	if cmd.Flags().Changed("reloader-annotations") {
		c.ReloaderAnnotations = &f.reloaderAnnotations
	}
	if cmd.Flags().Changed("tls") {
		c.TLS.Enabled = &f.tls
	}
	if cmd.Flags().Changed("tls-lock") {
		c.TLS.Lock = &f.tlsLock
	}
	if f.issuer != "" {
		groupKind, name, _ := strings.Cut(f.issuer, "/")
		kind, group, _ := strings.Cut(groupKind, ".")
		if kind == "" || name == "" {
			return c, usagef("--tls-issuer: %q is not Kind[.group]/name; write it as in ClusterIssuer/vault", f.issuer)
		}
		c.TLS.IssuerRef = &render.IssuerRef{Name: name, Kind: kind, Group: group}
	}
	c.TLS.Settings = map[string]string{}
	for _, setting := range f.settings {
		key, value, found := strings.Cut(setting, "=")
		if !found || key == "" {
			return c, usagef("--tls-setting: %q is not KEY=VALUE; write it as in authClients=yes", setting)
		}
		c.TLS.Settings[key] = value
	}
	if bad, found := errors.AsType[*config.FieldError](config.Validate(c)); found {
		// Each flag is named after its field, and the issuer is the only one under tls to check.
		flag, _, _ := strings.Cut(bad.Path, "[")
		if strings.HasPrefix(flag, "tls.") {
			flag = "tls-issuer"
		}
		return c, usagef("--%s: %s", flag, bad.Problem)
	}
	return c, nil
}

// parseSize reads a number of bytes, bare or with a unit: 512Mi, 512MiB, 1GB.
func parseSize(text string) (int64, error) {
	size, err := resource.ParseQuantity(strings.TrimSuffix(strings.Replace(text, "KB", "k", 1), "B"))
	if bytes, isWhole := size.AsInt64(); err == nil && isWhole && bytes > 0 {
		return bytes, nil
	}
	return 0, usagef("--max-input: %q is not a size; write a whole number of bytes, or one such as 512MiB", text)
}
