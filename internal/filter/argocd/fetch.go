package argocd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
)

// fetcher downloads charts. Argo CD keeps its own credentials from plugins, so
// they come from Helm's files: HELM_REPOSITORY_CONFIG and HELM_REGISTRY_CONFIG.
type fetcher struct {
	settings *cli.EnvSettings
	// indexes, by URL, can be tens of megabytes each.
	indexes map[string]*repo.IndexFile
}

func newFetcher() *fetcher {
	return &fetcher{settings: cli.New(), indexes: map[string]*repo.IndexFile{}}
}

var urlCredentials = regexp.MustCompile(`://[^/\s]*@`)

// fetch returns the archive of the newest chart in a range of versions.
func (f *fetcher) fetch(repository, name, version string) ([]byte, error) {
	from := f.fromRepository
	if registry.IsOCI(repository) {
		from = f.fromRegistry
	}
	archive, err := from(repository, name, version)
	if err != nil {
		message := fmt.Sprintf("cannot get version %q from %s: %v", version, repository, err)
		return nil, fmt.Errorf("%s; check the repository and the sidecar's credentials for it, or commit the chart under charts/",
			urlCredentials.ReplaceAllString(message, "://"+hidden+"@"))
	}
	return archive, nil
}

func (f *fetcher) fromRegistry(repository, name, version string) ([]byte, error) {
	client, err := registry.NewClient(registry.ClientOptCredentialsFile(f.settings.RegistryConfig), registry.ClientOptWriter(io.Discard))
	if err != nil {
		return nil, fmt.Errorf("%s is not a readable Docker config file", f.settings.RegistryConfig)
	}
	ref := strings.TrimSuffix(strings.TrimPrefix(repository, registry.OCIScheme+"://"), "/") + "/" + name
	// Some registries let anyone pull but nobody list, so only a range lists tags.
	if _, err := semver.NewVersion(version); err != nil {
		tags, err := client.Tags(ref)
		if err != nil {
			return nil, err
		}
		if version, err = registry.GetTagMatchingVersionOrConstraint(tags, version); err != nil {
			return nil, err
		}
	}
	pulled, err := client.Pull(ref + ":" + version)
	if err != nil {
		return nil, err
	}
	return pulled.Chart.Data, nil
}

func (f *fetcher) fromRepository(repository, name, version string) ([]byte, error) {
	entry, err := f.entry(repository)
	if err != nil {
		return nil, err
	}
	index, err := f.index(entry)
	if err != nil {
		return nil, err
	}
	found, err := index.Get(name, version)
	if err != nil || len(found.URLs) == 0 {
		return nil, errors.New("its index has no such chart and version")
	}
	return download(entry, found.URLs[0])
}

// repositoryName reads the two ways in which Chart.yaml names a repository instead of giving its URL.
func repositoryName(repository string) (string, bool) {
	if name, ok := strings.CutPrefix(repository, "@"); ok {
		return name, true
	}
	return strings.CutPrefix(repository, "alias:")
}

// entry finds a repository's URL and credentials. A public one needs no entry.
func (f *fetcher) entry(repository string) (*repo.Entry, error) {
	file, err := repo.LoadFile(f.settings.RepositoryConfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a readable list of Helm repositories", f.settings.RepositoryConfig)
	}
	name, byName := repositoryName(repository)
	for _, entry := range file.Repositories {
		if entry != nil && (byName && entry.Name == name || strings.TrimSuffix(entry.URL, "/") == strings.TrimSuffix(repository, "/")) {
			return entry, nil
		}
	}
	if byName {
		return nil, fmt.Errorf("%s has no repository of that name", f.settings.RepositoryConfig)
	}
	return &repo.Entry{URL: repository}, nil
}

func (f *fetcher) index(entry *repo.Entry) (*repo.IndexFile, error) {
	if index, ok := f.indexes[entry.URL]; ok {
		return index, nil
	}
	data, err := download(entry, "index.yaml")
	if err != nil {
		return nil, err
	}
	// Helm parses an index only from a file.
	file, err := os.CreateTemp("", "keyturn-index-")
	if err != nil {
		return nil, fmt.Errorf("the sidecar needs a writable /tmp: %w", err)
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	index, err := repo.LoadIndexFile(file.Name())
	if err != nil {
		return nil, errors.New("its index.yaml is not a chart repository's index")
	}
	f.indexes[entry.URL] = index
	return index, nil
}

// download gets a URL that may be relative to the repository's. Helm's getter
// sends the credentials to the repository's own host only, unless the entry says otherwise.
func download(entry *repo.Entry, ref string) ([]byte, error) {
	url, err := repo.ResolveReferenceURL(entry.URL, ref)
	if err != nil {
		return nil, err
	}
	client, err := getter.NewHTTPGetter(
		getter.WithURL(entry.URL),
		getter.WithTimeout(getter.DefaultHTTPTimeout*time.Second),
		getter.WithBasicAuth(entry.Username, entry.Password),
		getter.WithPassCredentialsAll(entry.PassCredentialsAll),
		getter.WithTLSClientConfig(entry.CertFile, entry.KeyFile, entry.CAFile),
		getter.WithInsecureSkipVerifyTLS(entry.InsecureSkipTLSverify),
	)
	if err != nil {
		return nil, err
	}
	body, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}
