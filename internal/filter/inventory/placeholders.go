package inventory

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/lazy"
)

var (
	variable        = lazy.Regexp(`\$\{#?[A-Za-z_][^}]*\}`)
	valsReference   = lazy.Regexp(`\b(secret)?ref\+[a-z0-9]+://`)
	vaultInlinePath = lazy.Regexp(`<path:[^#>]+#[^>]+>`)
	vaultKey        = lazy.Regexp(`<[^<>\n]+>`)
)

// hasVariable finds what Flux's substitution, envsubst or vals replaces.
func hasVariable(text string) bool {
	return strings.Contains(text, "${") && variable().MatchString(text) ||
		strings.Contains(text, "ref+") && valsReference().MatchString(text)
}

// hasVaultPlaceholder finds what argocd-vault-plugin replaces: <path:a#b> always,
// and any <key> if the object names a path.
func hasVaultPlaceholder(text string, hasPath bool) bool {
	return strings.Contains(text, "<") && (vaultInlinePath().MatchString(text) || (hasPath && vaultKey().MatchString(text)))
}

// valueRule knows a Secret by a reference in a value, which a webhook replaces
// when the Secret is applied. References that are resolved as a container starts
// need no rule, since they work as well from a copy.
type valueRule struct {
	// example is for the docs.
	example string
	// words are cheap to look for, and any match holds one.
	words []string
	// loose is what the webhook takes for a reference. It counts on a Secret with
	// an annotation under one of the prefixes. Elsewhere only strict does, if set:
	// a reference that could be resolved, which a password is unlikely to resemble.
	loose, strict func() *regexp.Regexp
	prefixes      []string
}

const (
	bankVaultsPrefix = "secrets-webhook.security.bank-vaults.io/"
	// vaultPath is a mount, a path in it, and a key or a template.
	vaultPath = `(>>)?(vault|bao):/?[\w.-]+/[^\s#]+#.`
)

var bankVaults = []valueRule{
	{
		example:  "a value such as `vault:secret/data/db#password`, `bao:…` or `vault:v1:…`, also inside `${…}` or a registry's `auth`",
		words:    []string{"vault:", "bao:"},
		loose:    lazy.Regexp(`(^|\$\{)(>>)?(vault|bao):`),
		strict:   lazy.Regexp(`(^|\$\{)` + vaultPath + `|^(vault|bao):v\d+:[A-Za-z0-9+/]{38,}=*\s*$`),
		prefixes: []string{"vault.security.banzaicloud.io/", bankVaultsPrefix},
	},
	{
		example:  "a value such as `arn:aws:secretsmanager:…` or `arn:aws:ssm:…`, beside the annotation `" + bankVaultsPrefix + "provider`",
		words:    []string{"arn:aws:"},
		loose:    lazy.Regexp(`^arn:aws:(secretsmanager|ssm):`),
		prefixes: []string{bankVaultsPrefix + "provider"},
	},
}

var secretsInjector = []valueRule{{
	example: "a value such as `vault+kvv2:///store/db/password`, also inside `{{ resolve \"…\" }}`",
	words:   []string{"vault+kvv2://"},
	strict:  lazy.Regexp(`\bvault\+kvv2://\S*/\S`),
}}

// Webhook is a tool that replaces a reference in a Secret as it is applied.
type Webhook struct {
	Tool string
	// Asked means that the Secret has the tool's annotations, so there is no doubt.
	Asked bool
}

var withValueRules = sync.OnceValue(func() []Writer {
	return slices.DeleteFunc(slices.Clone(Writers), func(w Writer) bool { return w.values == nil })
})

// webhookFor returns the webhook that would replace a decoded value of o, or nil.
func webhookFor(o *stream.Object, key, value string) *Webhook {
	texts := []string{value}
	if key == ".dockerconfigjson" {
		texts = append(texts, registryAuths(value)...)
	}
	for _, w := range withValueRules() {
		for _, r := range w.values {
			for _, text := range texts {
				if !slices.ContainsFunc(r.words, func(word string) bool { return strings.Contains(text, word) }) {
					continue
				}
				asked := hasAnnotationUnder(o, r.prefixes)
				if (asked && r.loose().MatchString(text)) || (r.strict != nil && r.strict().MatchString(text)) {
					return &Webhook{w.Tool, asked}
				}
			}
		}
	}
	return nil
}

func hasAnnotationUnder(o *stream.Object, prefixes []string) bool {
	for key := range o.Annotations() {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			return true
		}
	}
	return false
}

// registryAuths returns the decoded credentials in a Docker config.
func registryAuths(text string) []string {
	var config struct {
		Auths map[string]struct {
			Auth string `json:"auth"`
		} `json:"auths"`
	}
	_ = json.Unmarshal([]byte(text), &config) // what does not parse holds no reference
	var auths []string
	for _, registry := range config.Auths {
		if auth, err := base64.StdEncoding.DecodeString(registry.Auth); err == nil {
			auths = append(auths, string(auth))
		}
	}
	return auths
}
