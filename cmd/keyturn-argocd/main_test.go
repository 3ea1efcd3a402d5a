package main

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/registry"
)

// helmFlag is how e2e runs these tests with each real Helm.
var helmFlag = flag.String("helm", "", "render charts with this program instead of the library")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"keyturn-argocd": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		// The first directory has keyturn-argocd alone, so no helm is found.
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.SplitList(env.Getenv("PATH"))[0])
			env.Setenv("KEYTURN_HELM", *helmFlag)
			env.Setenv("KEYTURN_NO_HASH_KEY", "true")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":   wantStatus,
			"expand":   expandFile,
			"registry": serveRegistry,
		},
	})
}

// wantStatus is "status N PROGRAM ARG...": exec, for a failure with that exit status.
func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("ended with %v, want exit status %s", err, args[0])
	}
}

// expandFile is "expand FROM TO": cp, filling in environment variables.
func expandFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
}

// serveRegistry is "registry DIR": it serves that chart over OCI, to ci:hunter2
// alone, at $REGISTRY.
func serveRegistry(ts *testscript.TestScript, _ bool, args []string) {
	chart, err := loader.LoadDir(ts.MkAbs(args[0]))
	ts.Check(err)
	archive, err := chartutil.Save(chart, ts.MkAbs("."))
	ts.Check(err)
	metadata, err := json.Marshal(chart.Metadata)
	ts.Check(err)

	// content is by the last element of the path.
	content := map[string]string{"list": fmt.Sprintf(`{"tags": [%q]}`, chart.Metadata.Version)}
	digest := func(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }
	store := func(mediaType, text string) string {
		content[digest(text)] = text
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, mediaType, digest(text), len(text))
	}
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "config": %s, "layers": [%s]}`,
		store(registry.ConfigMediaType, string(metadata)), store(registry.ChartLayerMediaType, ts.ReadFile(archive)))
	content[chart.Metadata.Version], content[digest(manifest)] = manifest, manifest

	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, found := content[path.Base(r.URL.Path)]
		switch user, password, _ := r.BasicAuth(); {
		case user != "ci" || password != "hunter2":
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		case !found || !strings.HasPrefix(r.URL.Path, "/v2/charts/"+chart.Name()+"/"):
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Content-Length", strconv.Itoa(len(text)))
			w.Header().Set("Docker-Content-Digest", digest(text))
			_, _ = w.Write([]byte(text))
		}
	}))
	ts.Defer(server.Close)
	ca := ts.MkAbs("ca.pem")
	ts.Check(os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	ts.Setenv("SSL_CERT_FILE", ca)
	ts.Setenv("REGISTRY", server.Listener.Addr().String())
}
