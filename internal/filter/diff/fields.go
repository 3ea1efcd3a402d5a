package diff

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/lazy"
)

var (
	// Elsewhere {} is not nothing: an empty namespaceSelector means every namespace.
	sameIfEmpty = lazy.Regexp(`\.(metadata|annotations|labels|matchLabels|nodeSelector|resources|limits|requests|emptyDir|spec\.securityContext)$`)
	quantity    = lazy.Regexp(`\.(limits|requests)\.|\.sizeLimit$`)
)

// storedFields returns a pod template's values by their paths, less the
// differences in spelling that charts commonly have and the API server drops.
func storedFields(template *stream.Field) map[string]string {
	fields := template.Leaves()
	for path, value := range fields {
		switch {
		case value == stream.EmptyMapping && sameIfEmpty().MatchString(path):
			delete(fields, path)
		case strings.Contains(path, ".spec.") && quantity().MatchString(path):
			if amount, err := resource.ParseQuantity(strings.TrimPrefix(value, `"`)); err == nil {
				fields[path] = amount.String()
			}
		}
	}
	return fields
}
