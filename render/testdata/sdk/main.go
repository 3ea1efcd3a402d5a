// Command sdk links Helm's SDK, and post-renders its standard input.
package main

import (
	"bytes"
	"log"
	"os"

	"helm.sh/helm/v3/pkg/postrender"

	"keyturn.dev/keyturn/render"
)

func main() {
	var filter postrender.PostRenderer = render.PostRenderer{Options: render.Options{HashKey: []byte("pepper")}}
	var input bytes.Buffer
	if _, err := input.ReadFrom(os.Stdin); err != nil {
		log.Fatal(err)
	}
	output, err := filter.Run(&input)
	if err != nil {
		log.Fatal(err)
	}
	_, _ = output.WriteTo(os.Stdout)
}
