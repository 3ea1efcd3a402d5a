package clustertest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"testing"
)

// HelmRelease returns the value under which Helm would store a release with this manifest.
func HelmRelease(t testing.TB, manifest string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	Must(t, errors.Join(json.NewEncoder(writer).Encode(map[string]string{"manifest": manifest}), writer.Close()))
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}
