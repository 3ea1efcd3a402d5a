package host

import (
	"cmp"
	"debug/buildinfo"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"keyturn.dev/keyturn/internal/filter/config"
)

// maxAncestors reaches Helm through a post-renderer that is a script with a pipe in it.
const maxAncestors = 4

// InstallingHelm returns the version of the Helm whose post-renderer this process
// is, or "" if no Helm would delete a copy of its output.
func InstallingHelm() config.HelmVersion {
	program, args := findHelm()
	if program == "" && !IsHelmPlugin() {
		return ""
	}
	// A plugin always has a Helm, but Helm 4.2 does not put itself in HELM_BIN.
	version := askHelm(cmp.Or(program, os.Getenv("HELM_BIN")))
	if onlyPrints(args) && !version.CanKeep() {
		return ""
	}
	return version
}

// findHelm returns the nearest ancestor that is Helm with a post-renderer. Helm 3
// tells a post-renderer nothing about itself, and Helm 4 not its command.
func findHelm() (program string, args []string) {
	pid := os.Getppid()
	for range maxAncestors {
		ancestor := describeProcess(pid)
		if slices.ContainsFunc(ancestor.args, namesPostRenderer) {
			// Its name proves nothing: people keep several Helms, and helmfile takes the same flag.
			if info, err := buildinfo.ReadFile(ancestor.program); err == nil && strings.HasSuffix(info.Path, "/cmd/helm") {
				return ancestor.program, ancestor.args[1:]
			}
		}
		if pid = ancestor.parent; pid == 0 {
			break
		}
	}
	return "", nil
}

// process is what could be learnt of one. The rest is zero.
type process struct {
	program string
	args    []string
	parent  int
}

func namesPostRenderer(arg string) bool {
	return arg == "--post-renderer" || strings.HasPrefix(arg, "--post-renderer=")
}

// onlyPrints reports whether the arguments are those of `helm template`, unless
// that previews an upgrade. helm-diff compares such a preview with the release, so
// it must get what the upgrade would.
func onlyPrints(args []string) bool {
	flags := pflag.NewFlagSet("helm", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	// Any other flag before the command takes a value.
	flags.Bool("debug", false, "")
	flags.Bool("kube-insecure-skip-tls-verify", false, "")
	isUpgrade := flags.Bool("is-upgrade", false, "")
	return flags.Parse(args) == nil && flags.Arg(0) == "template" && !*isUpgrade && os.Getenv("HELM_PLUGIN_NAME") != "diff"
}

// askHelm runs a Helm for its version, which not every build has in its build information.
func askHelm(program string) config.HelmVersion {
	out, err := exec.Command(program, "version", "--template", "{{.Version}}").Output()
	if version := config.HelmVersion(strings.TrimSpace(string(out))); err == nil && version.IsValid() {
		return version
	}
	return config.UnknownHelm
}
