package config

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/invopop/jsonschema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"keyturn.dev/keyturn/internal/testkit"
)

const schemaFile = "../../../docs/config.schema.json"

func enum[T any](values ...T) []any {
	var converted []any
	for _, value := range values {
		converted = append(converted, value)
	}
	return converted
}

func TestSchemaIsCurrent(t *testing.T) {
	reflector := jsonschema.Reflector{DoNotReference: true, Anonymous: true}
	if err := reflector.AddGoComments("keyturn.dev/keyturn/internal/filter/config", "."); err != nil {
		t.Fatal(err)
	}
	for field, comment := range reflector.CommentMap { // "Release names the chain" becomes "Names the chain"
		_, description, _ := strings.Cut(comment, " ")
		description = regexp.MustCompile(`^(is|are) `).ReplaceAllString(description, "")
		reflector.CommentMap[field] = strings.ToUpper(description[:1]) + description[1:]
	}
	schema := reflector.Reflect(Config{})
	schema.Title, schema.Description = "keyturn Config", "What keyturn does to a stream of manifests."
	schema.Properties.Set("apiVersion", &jsonschema.Schema{Enum: enum(APIVersion)})
	schema.Properties.Set("kind", &jsonschema.Schema{Enum: enum(Kind)})
	schema.Properties.Set("metadata", &jsonschema.Schema{Type: "object"})
	schema.Properties.Value("retain").Items.Enum = enum(RetainArgoCD, RetainFlux, RetainHelm, RetainNone)
	leaf := schema.Properties.Value("tls").Properties.Value("certificates").Items.Properties
	leaf.Value("usages").Items.Enum = enum(Usages...)
	leaf.Value("additionalOutputFormats").Items.Properties.Value("type").Enum = enum(OutputFormats...)
	leaf.Value("keystores").Properties.Value("pkcs12").Properties.Value("profile").Enum = enum(PKCS12Profiles...)
	key := leaf.Value("privateKey").Properties
	key.Value("algorithm").Enum = enum(cmapi.ECDSAKeyAlgorithm, cmapi.RSAKeyAlgorithm, cmapi.Ed25519KeyAlgorithm)
	key.Value("encoding").Enum = enum(cmapi.PKCS1, cmapi.PKCS8)
	key.Value("rotationPolicy").Enum = enum(cmapi.RotationPolicyAlways, cmapi.RotationPolicyNever)
	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	testkit.Golden(t, schemaFile, strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(string(text))+"\n")
}

func TestSchemaAgreesWithTheParser(t *testing.T) {
	var schema spec.Schema
	if err := json.Unmarshal([]byte(testkit.Read(t, schemaFile)), &schema); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		testkit.Read(t, "../../../testdata/golden/tls/every-field/config.yaml"),
		"apiVersion: keyturn.dev/v1\nkind: Config\nmetadata: {name: a}",
		"workloads: [{kind: Pool, path: spec.template}]",
		"workloads: [{kind: Pool}]",
		"exlude: []",
		"retain: [argo]",
		leaf("usages: [serverAuth]"),
		leaf("keystores: {jks: {create: true, passwordSecretRef: {name: a, key: b}}}"),
		leaf("keystores: {jks: {password: changeit}}"),
		leaf("additionalOutputFormats: [{type: PEM}]"),
	} {
		var document map[string]any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, parseErr := parse(text)
		if schemaErr := validate.AgainstSchema(&schema, document, strfmt.Default); (schemaErr == nil) != (parseErr == nil) {
			t.Errorf("%q: the schema says %v, and the parser %v", text, schemaErr, parseErr)
		}
	}
}
