package chain

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/filter/config"
	"keyturn.dev/keyturn/internal/filter/inventory"
	"keyturn.dev/keyturn/internal/filter/stream"
)

const (
	instanceLabel = "app.kubernetes.io/instance"
	// maxRelease leaves room for a dot and any suffix in a name of 253 characters.
	maxRelease = 253 - 1 - 63
)

// Hooks are passed over throughout, so that Helm 3, which never sends them,
// gives the same chain as Helm 4.

func releaseOf(inv *inventory.Inventory, c config.Config) (string, error) {
	release := c.Release
	if release == "" {
		found := map[string]bool{}
		for _, o := range inv.Objects {
			if instance := o.Label(instanceLabel); instance != "" && !inventory.IsHook(o) {
				found[instance] = true
			}
		}
		names := slices.Sorted(maps.Keys(found))
		switch {
		case len(names) == 0:
			return "", fmt.Errorf("the chain is named after the release, and no object has the label %s; pass --release", instanceLabel)
		case len(names) > 1:
			return "", fmt.Errorf("the chain is named after the release, and the label %s has the values %q; pass --release", instanceLabel, names)
		case config.Validate(config.Config{Release: names[0]}) != nil:
			return "", fmt.Errorf("the chain is named after the release, and the label %s is %q, which cannot start a name; pass --release", instanceLabel, names[0])
		}
		release = names[0]
	}
	limit := maxRelease
	if c.TLS.IssuerRef == nil {
		limit = config.MaxCommonName - len(Name("", config.SuffixCA))
	}
	if len(release) > limit {
		return "", fmt.Errorf("release: %q has %d characters, and the chain's names leave room for %d, as a common name has at most %d bytes and an object's name 253; pass a shorter --release",
			release, len(release), limit, config.MaxCommonName)
	}
	return release, nil
}

func namespaceOf(inv *inventory.Inventory, c config.Config) (string, error) {
	if c.Namespace != "" {
		return c.Namespace, nil
	}
	found := map[string]bool{}
	for _, o := range inv.Objects {
		if isService(o) {
			found[o.Namespace] = true
		}
	}
	switch names := slices.Sorted(maps.Keys(found)); {
	case len(names) == 0 || names[len(names)-1] == "":
		return "", errors.New("a leaf's names hold its namespace, and no Service states one; pass --namespace")
	case names[0] == "": // the one that does may be the odd one out, as in kube-system
		return "", errors.New("a leaf's names hold its namespace, and only some Services state one; pass --namespace")
	case len(names) > 1:
		return "", fmt.Errorf("a leaf's names hold its namespace, and the Services state %q; pass --namespace", names)
	default:
		return names[0], nil
	}
}

// templateNames gives the chain a file in the stream's chart, so that Helm's
// --show-only finds it: as a "# Source:" for Helm 3, and a filename for Helm 4.
func templateNames(inv *inventory.Inventory) (source, filename string) {
	inChart := func(path string) string {
		chart, _, _ := strings.Cut(path, "/")
		return chart + "/templates/keyturn-tls.yaml"
	}
	for _, o := range inv.Objects {
		if path := o.Annotation(stream.HelmFilename); path != "" {
			return "", inChart(path)
		}
		if path := o.Source(); path != "" {
			return inChart(path), ""
		}
	}
	return "", ""
}
