//go:build !linux

package harness

import "errors"

func deafenThread() error { return errors.New("only Linux can keep a program from listening") }
