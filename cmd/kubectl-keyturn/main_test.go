package main

import (
	"testing"

	"keyturn.dev/keyturn/internal/cluster/clustertest/script"
)

func TestMain(m *testing.M) { script.Main(m, "kubectl-keyturn", main) }

func TestCommandLine(t *testing.T) { script.Run(t) }
