package harness

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Request is one call to the API server.
type Request struct {
	Verb            string
	Resource        schema.GroupResource
	Namespace, Name string
	// MetadataOnly means that the answer leaves out the object's content.
	MetadataOnly bool
	// DryRun means that the server stores nothing of it.
	DryRun bool
	At     time.Time
}

// IsWrite reports whether the request changes anything.
func (r Request) IsWrite() bool {
	return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) && r.Resource.Resource != "selfsubjectaccessreviews"
}

// Is reports whether the request is such as "patch deployments.apps".
func (r Request) Is(verbAndResource string) bool {
	return r.Verb+" "+r.Resource.String() == verbAndResource
}

// Fault is what a Proxy does to a request. The zero value passes it on.
type Fault struct {
	// Status is answered in place of the server's answer.
	Status int
	// Applied has the server carry the request out all the same, and After then
	// runs before Status is answered.
	Applied bool
	After   func()
	// Silent keeps a watch open but drops its events.
	Silent bool
}

// Proxy stands between a program under test and the cluster. It records the
// requests, and can spoil them.
type Proxy struct {
	// Kubeconfig is the path of a kubeconfig that leads through the proxy.
	Kubeconfig string

	mu        sync.Mutex
	requests  []Request
	intercept func(Request) Fault
}

// StartProxy serves until the test ends. Clients get the rights of config.
func StartProxy(t testing.TB, config *rest.Config) *Proxy {
	t.Helper()
	target, err1 := url.Parse(config.Host)
	transport, err2 := rest.TransportFor(config)
	must(t, errors.Join(err1, err2))
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}
	p := &Proxy{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(w, r, forward) }))
	server.Config.ErrorLog, server.EnableHTTP2 = quiet, true
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	through := &rest.Config{Host: server.URL, BearerToken: config.BearerToken}
	through.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	must(t, WriteKubeconfig(p.Kubeconfig, through))
	return p
}

// Intercept has decide see each request from now on, before the server does.
// It can be called from several goroutines at once. Nil passes all on again.
func (p *Proxy) Intercept(decide func(Request) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = decide
}

// Requests returns those so far that match, oldest first.
func (p *Proxy) Requests(match func(Request) bool) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return !match(r) })
}

var requestParser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	info, err := requestParser.NewRequestInfo(r)
	if err != nil || !info.IsResourceRequest {
		forward.ServeHTTP(w, r)
		return
	}
	seen := Request{
		Verb: info.Verb, Resource: schema.GroupResource{Group: info.APIGroup, Resource: info.Resource},
		Namespace: info.Namespace, Name: info.Name, At: time.Now(), DryRun: r.URL.Query().Has("dryRun"),
		MetadataOnly: strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata"),
	}
	p.mu.Lock()
	p.requests = append(p.requests, seen)
	intercept := p.intercept
	p.mu.Unlock()
	var fault Fault
	if intercept != nil {
		fault = intercept(seen)
	}
	switch {
	case fault.Silent:
		forward.ServeHTTP(silentWriter{w}, r)
	case fault.Status == 0:
		forward.ServeHTTP(w, r)
	default:
		if fault.Applied {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		if fault.After != nil {
			fault.After()
		}
		status := apierrors.NewGenericServerResponse(fault.Status, seen.Verb, seen.Resource, seen.Name, "a fault made by the test", 0, false).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(fault.Status)
		_ = json.NewEncoder(w).Encode(status)
	}
}

type silentWriter struct{ http.ResponseWriter }

func (silentWriter) Write(data []byte) (int, error) { return len(data), nil }
func (w silentWriter) Unwrap() http.ResponseWriter  { return w.ResponseWriter }
