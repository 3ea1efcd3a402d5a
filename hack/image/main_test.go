package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

const password = "hunter2"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), password) {
		t.Errorf("want an error with %q and no password, got %v", part, err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// checkout has tiny programs in place of keyturn's, which take minutes to compile for a second architecture.
type checkout struct {
	t         *testing.T
	dir, file string
}

func newCheckout(t *testing.T, body string) checkout {
	t.Setenv("SOURCE_DATE_EPOCH", "")
	c := checkout{t, t.TempDir(), filepath.Join(t.TempDir(), "new directory", "image.tar")}
	write(t, filepath.Join(c.dir, "go.mod"), "module example.com/tiny\n\ngo 1.26.0\n")
	for _, program := range programs {
		write(t, filepath.Join(c.dir, "cmd", program, "main.go"), "package main\n\nfunc main() { "+body+" }\n")
	}
	return c
}

func (c checkout) run(args ...string) (string, error) {
	var stdout bytes.Buffer
	err := run(c.t.Context(), append([]string{"-source", c.dir, "-version", "1.2.3", "-file", c.file}, args...), &stdout, c.t.Output())
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (c checkout) build(args ...string) string {
	c.t.Helper()
	printed, err := c.run(args...)
	must(c.t, err)
	return printed
}

func untar(t *testing.T, r io.Reader, visit func(*tar.Header, []byte)) {
	t.Helper()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		data, err := io.ReadAll(archive)
		must(t, err)
		visit(header, data)
	}
}

// index reads the archive as an OCI layout, and returns what its one tag names.
func (c checkout) index() (v1.ImageIndex, v1.Descriptor) {
	t, dir := c.t, c.t.TempDir()
	untar(t, bytes.NewReader(read(t, c.file)), func(header *tar.Header, data []byte) {
		if header.Typeflag == tar.TypeReg {
			write(t, filepath.Join(dir, header.Name), string(data))
		}
	})
	outer, err := layout.ImageIndexFromPath(dir)
	must(t, err)
	listed, err := outer.IndexManifest()
	must(t, err)
	expect(t, "the tags", len(listed.Manifests), 1)
	index, err := outer.ImageIndex(listed.Manifests[0].Digest)
	must(t, err)
	must(t, validate.Index(index))
	return index, listed.Manifests[0]
}

// forDocker reads the archive in Docker's format.
func (c checkout) forDocker(text string) *v1.ConfigFile {
	c.t.Helper()
	tag, err := name.NewTag(text)
	must(c.t, err)
	image, err := tarball.ImageFromPath(c.file, &tag)
	must(c.t, err)
	must(c.t, validate.Image(image))
	config, err := image.ConfigFile()
	must(c.t, err)
	return config
}

func TestTheArchiveHasBothArchitectures(t *testing.T) {
	c := newCheckout(t, "")
	printed := c.build()
	index, top := c.index()
	expect(t, "what is printed", printed, "localhost/keyturn:1.2.3@"+top.Digest.String())
	expect(t, "containerd's name", top.Annotations["io.containerd.image.name"], "localhost/keyturn:1.2.3")
	expect(t, "the OCI tag", top.Annotations["org.opencontainers.image.ref.name"], "1.2.3")

	listed, err := index.IndexManifest()
	must(t, err)
	var platforms []string
	for _, child := range listed.Manifests {
		platforms = append(platforms, child.Platform.String())
		arch := child.Platform.Architecture
		image, err := index.Image(child.Digest)
		must(t, err)
		var files []string
		untar(t, mutate.Extract(image), func(header *tar.Header, data []byte) {
			files = append(files, fmt.Sprintf("%s %o %d:%d %d", strings.TrimSuffix(header.Name, "/"), header.Mode, header.Uid, header.Gid, header.ModTime.Unix()))
			if strings.Contains(header.Name, "keyturn-") {
				program, err := elf.NewFile(bytes.NewReader(data))
				must(t, err)
				expect(t, header.Name+" for "+arch, program.Machine, map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch])
			}
		})
		slices.Sort(files)
		expect(t, "the files", strings.Join(files, "\n"), `etc 755 0:0 0
etc/ssl 755 0:0 0
etc/ssl/certs 755 0:0 0
etc/ssl/certs/ca-certificates.crt 644 0:0 0
tmp 1777 0:0 0
usr 755 0:0 0
usr/local 755 0:0 0
usr/local/bin 755 0:0 0
usr/local/bin/keyturn-argocd 755 0:0 0
usr/local/bin/keyturn-controller 755 0:0 0`)

		config := c.forDocker("localhost/keyturn:1.2.3-" + arch)
		expect(t, "the config", fmt.Sprintln(config.Platform(), config.Created.Unix(), config.Config.User, config.Config.Env, config.Config.Cmd),
			"linux/"+arch+" 0 999:999 [PATH=/usr/local/bin] [keyturn-controller]\n")
		expect(t, "the label", config.Config.Labels["org.opencontainers.image.version"], "1.2.3")
	}
	expect(t, "the platforms", strings.Join(platforms, " "), "linux/amd64 linux/arm64")
}

func TestTheBytesDependOnTheSourceAlone(t *testing.T) {
	first, second, changed := newCheckout(t, "println(1)"), newCheckout(t, "println(1)"), newCheckout(t, "println(2)")
	printed := first.build()
	if changed.build() == printed {
		t.Error("other source gives the same digest")
	}

	write(t, filepath.Join(second.dir, "go.work"), "go 1.26.0\n\nuse ./missing\n")
	for key, value := range map[string]string{
		"GOOS": "windows", "GOARCH": "386", "GOAMD64": "v3", "GOARM64": "v9.0", "CGO_ENABLED": "1",
		"GOFLAGS": "-tags=other", "TMPDIR": t.TempDir(), "TZ": "Asia/Tokyo",
	} {
		t.Setenv(key, value)
	}
	expect(t, "the digest", second.build("-archs", "arm64, amd64,arm64"), printed)
	expect(t, "whether the archives are equal", bytes.Equal(read(t, first.file), read(t, second.file)), true)
}

func TestOneArchitectureWithADate(t *testing.T) {
	c := newCheckout(t, "")
	t.Setenv("SOURCE_DATE_EPOCH", "1700000000")
	c.build("-archs", "arm64")
	config := c.forDocker("localhost/keyturn:1.2.3")
	expect(t, "the architecture", config.Architecture, "arm64")
	expect(t, "the date", config.Created.Unix(), 1700000000)
}

// privateRegistry wants the user "me" and the password.
type privateRegistry struct {
	host string
	// full has it refuse the content of blobs.
	full atomic.Bool
}

func startRegistry(t *testing.T) *privateRegistry {
	private, inner := &privateRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, given, _ := r.BasicAuth(); {
		case user != "me" || given != password:
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case private.full.Load() && r.Method == http.MethodPatch:
			http.Error(w, "over quota", http.StatusRequestEntityTooLarge)
		default:
			inner.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	private.host = server.Listener.Addr().String()
	return private
}

// logIn writes what `docker login` does.
func (r *privateRegistry) logIn(t *testing.T, password string) {
	dir := t.TempDir()
	auth := base64.StdEncoding.EncodeToString([]byte("me:" + password))
	write(t, filepath.Join(dir, "config.json"), fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.host, auth))
	t.Setenv("DOCKER_CONFIG", dir)
}

func (r *privateRegistry) digestOf(t *testing.T, path string) string {
	t.Helper()
	tag, err := name.NewTag(r.host + path)
	must(t, err)
	index, err := remote.Index(tag, remote.WithAuth(&authn.Basic{Username: "me", Password: password}))
	must(t, err)
	must(t, validate.Index(index))
	digest, err := index.Digest()
	must(t, err)
	return digest.String()
}

func TestPush(t *testing.T) {
	c, r := newCheckout(t, ""), startRegistry(t)
	repository := r.host + "/team/keyturn"
	r.logIn(t, password)
	printed := c.build("-push", repository)
	digest := r.digestOf(t, "/team/keyturn:1.2.3")
	expect(t, "what is printed", printed, repository+":1.2.3@"+digest)
	_, top := c.index()
	expect(t, "the archive's digest", top.Digest.String(), digest)
	c.forDocker(repository + ":1.2.3-amd64")

	c.build("-push", repository+":dev")
	expect(t, "the digest under another tag", r.digestOf(t, "/team/keyturn:dev"), digest)

	r.full.Store(true)
	printed, err := newCheckout(t, "println(1)").run("-push", repository)
	expectError(t, err, "over quota")
	expect(t, "what a failed push prints", printed, "")
	expect(t, "the tag after a failed push", r.digestOf(t, "/team/keyturn:1.2.3"), digest)

	r.logIn(t, password+"-wrong")
	_, err = newCheckout(t, "does not compile").run("-push", repository)
	expectError(t, err, "docker login "+r.host)
}

func TestAFailedBuildKeepsTheEarlierFile(t *testing.T) {
	c := newCheckout(t, "does not compile")
	write(t, c.file, "earlier")
	_, err := c.run()
	expectError(t, err, "for linux/amd64")
	expect(t, "the file", string(read(t, c.file)), "earlier")
	left, err := os.ReadDir(filepath.Dir(c.file))
	must(t, err)
	expect(t, "the number of files", len(left), 1)

	_, err = c.run("-file", filepath.Dir(c.file))
	expectError(t, err, "is not a regular file")
	_, err = c.run("-file", filepath.Join(c.file, "below"))
	expectError(t, err, "set IMAGE_FILE to another path")
}

func TestBadArguments(t *testing.T) {
	t.Setenv("SOURCE_DATE_EPOCH", "")
	with := func(args ...string) error {
		_, err := parse(append([]string{"-source=.", "-version=1.2.3", "-file=image.tar"}, args...), io.Discard)
		return err
	}
	must(t, with())
	for argument, want := range map[string]string{
		"-archs=":                            `ARCHS is ""`,
		"-archs=amd64,linux/arm64":           "give amd64 or arm64",
		"-push=1":                            "lacks a registry",
		"-push=team/keyturn":                 "lacks a registry",
		"-push=registry.example.com":         "lacks a registry or a repository",
		"-push=registry.example.com/":        "give REGISTRY/REPOSITORY",
		"-push=registry.example.com/Keyturn": "give REGISTRY/REPOSITORY",
		"-push=registry.example.com/a:1+2":   "give REGISTRY/REPOSITORY",
		"-push=https://example.com/keyturn":  "is the URL",
		"-push=me:" + password + "@a.test/b": "neither a digest nor credentials",
		"-file=":                             "give -source, -version and -file",
		"extra":                              "no other argument",
	} {
		expectError(t, with(argument), want)
	}
	t.Setenv("SOURCE_DATE_EPOCH", "yesterday")
	expectError(t, with(), `SOURCE_DATE_EPOCH is "yesterday"`)
}

func TestTheRootsArePublicCAs(t *testing.T) {
	var names []string
	for block, rest := pem.Decode(roots()); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		must(t, err)
		expect(t, "whether "+certificate.Subject.String()+" is a CA", certificate.IsCA, true)
		names = append(names, certificate.Subject.CommonName)
	}
	if len(names) < 50 || !slices.Contains(names, "ISRG Root X1") {
		t.Errorf("want Mozilla's roots, with that of Let's Encrypt; got %q", names)
	}
}
