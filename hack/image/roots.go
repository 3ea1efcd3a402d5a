package main

import (
	"encoding/pem"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// rootsFile is where Go looks first on Linux. The roots are a file, and not
// linked in, because the helm that the sidecar borrows from Argo CD needs them too.
const rootsFile = "etc/ssl/certs/ca-certificates.crt"

// roots returns Mozilla's CA certificates in PEM, as of the version in go.mod.
//
// Mozilla trusts a few only for what they signed before a date, which PEM cannot
// say. They stay, since servers still hold such certificates.
func roots() []byte {
	var text []byte
	for root := range bundle.Roots() {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
	}
	return text
}
