package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"keyturn.dev/keyturn/internal/shared/refs"
)

// FieldError is a bad value in a Config.
type FieldError struct {
	// Path is as in tls.certificates[0].duration.
	Path string
	// Problem says what is wrong and what to do.
	Problem string
}

func (e *FieldError) Error() string { return e.Path + ": " + e.Problem }

func invalid(path, format string, args ...any) error {
	return &FieldError{path, fmt.Sprintf(format, args...)}
}

// Validate checks one layer of Config. Its error is a *FieldError.
func Validate(c Config) error {
	return cmp.Or(
		ifSet("release", c.Release, checkName),
		ifSet("namespace", c.Namespace, checkLabel),
		checkRetain(c.Retain),
		each("include", c.Include, checkGlob),
		each("exclude", c.Exclude, checkGlob),
		each("copyLabels", c.CopyLabels, checkLabelKey),
		each("workloads", c.Workloads, checkFieldPath),
		each("references", c.References, checkFieldPath),
		each("producers", c.Producers, checkProducer),
		each("producerAnnotations", c.ProducerAnnotations, checkKeyPrefix),
		each("producerLabels", c.ProducerLabels, checkKeyPrefix),
		checkTLS(c.TLS),
	)
}

func each[T any](path string, values []T, check func(string, T) error) error {
	for i, value := range values {
		if err := check(fmt.Sprintf("%s[%d]", path, i), value); err != nil {
			return err
		}
	}
	return nil
}

func ifSet[T ~string](path string, value T, check func(string, T) error) error {
	if value == "" {
		return nil
	}
	return check(path, value)
}

func oneOf[T ~string](allowed ...T) func(string, T) error {
	return func(path string, value T) error {
		if slices.Contains(allowed, value) {
			return nil
		}
		names := make([]string, len(allowed))
		for i, name := range allowed {
			names[i] = string(name)
		}
		return invalid(path, "%q is not known; use one of: %s", value, strings.Join(names, ", "))
	}
}

func checkName(path, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return invalid(path, "%q is not a valid name; use at most 253 lower-case letters, digits, - and ., with a letter or digit at each end", name)
	}
	return nil
}

func checkLabel(path, name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return invalid(path, "%q is not a valid name; use at most 63 lower-case letters, digits and -, with no dots and a letter or digit at each end", name)
	}
	return nil
}

func checkRetain(hosts []string) error {
	if len(hosts) > 1 && slices.Contains(hosts, RetainNone) {
		return invalid("retain", "%s cannot stand beside a host; drop one or the other", RetainNone)
	}
	return each("retain", hosts, oneOf(RetainArgoCD, RetainFlux, RetainHelm, RetainNone))
}

func checkGlob(at, glob string) error {
	if _, err := path.Match(glob, ""); err != nil || glob == "" || strings.Contains(glob, "/") {
		return invalid(at, "%q is not a glob for a name; give the name alone, with * for any text, ? for one character and [a-z] for a range", glob)
	}
	return nil
}

func checkLabelKey(path, key string) error {
	if len(validation.IsQualifiedName(key)) > 0 {
		return invalid(path, "%q is not a label's key; give each key in full, such as team or example.com/owner", key)
	}
	return nil
}

func checkFieldPath(path string, f FieldPath) error {
	if f.Kind == "" {
		return invalid(path+".kind", "is missing; name the kind that has this field")
	}
	if strings.Contains(f.Group, "/") {
		return invalid(path+".group", "%q has a version; give the part before the slash", f.Group)
	}
	if _, err := refs.ParsePath(f.Path); err != nil {
		return invalid(path+".path", "%v", err)
	}
	return nil
}

func checkProducer(path string, p Producer) error {
	if err := checkFieldPath(path, FieldPath{p.Group, p.Kind, p.Path}); err != nil {
		return err
	}
	switch {
	case len(validation.IsDNS1035Label(strings.ToLower(p.Kind))) > 0:
		return invalid(path+".kind", "%q is not a kind; give one kind in each entry, such as KafkaUser, and its API group under group", p.Kind)
	case p.NamespaceField == "":
		return nil
	case p.ClusterWide:
		return invalid(path+".namespaceField", "cannot stand beside clusterWide; drop one or the other")
	case strings.HasSuffix(p.Path, "[]"):
		return invalid(path+".namespaceField", "there is no field beside a name in a list of names; drop it")
	case strings.ContainsAny(p.NamespaceField, ".[]* "):
		return invalid(path+".namespaceField", "%q is not a field's name; give only the field beside the Secret's name, such as namespace", p.NamespaceField)
	}
	return nil
}

func checkKeyPrefix(path, prefix string) error {
	// Any start of a key is a key once it ends in a letter.
	if prefix == "" || len(validation.IsQualifiedName(prefix+"a")) > 0 {
		return invalid(path, "%q is not the start of a key; write it with no * and no value, as in example.com/ or example.com/fill", prefix)
	}
	return nil
}
