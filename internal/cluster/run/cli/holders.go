package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/explain/holders"
	"keyturn.dev/keyturn/internal/cluster/explain/leak"
	"keyturn.dev/keyturn/internal/cluster/observe/valuefile"
	"keyturn.dev/keyturn/internal/cluster/store/revoked"
	"keyturn.dev/keyturn/internal/shared/printable"
)

// Audit is the command line of holders.
type Audit struct {
	holders.Filter
	// Value and OlderThan are nil unless given.
	Value     *valuefile.Value
	OlderThan *time.Duration
	// Terminal, if set, shows the progress.
	Terminal io.Writer
}

// Holders lists who holds what. It passes unless something could not be read, or OlderThan has left a row.
func (s Session) Holders(ctx context.Context, a Audit, format Format) (passed bool, _ error) {
	q := holders.Query{Namespace: s.Namespace, Kinds: s.Kinds, Now: s.Rotator.Clock.Now()}
	if a.Value != nil {
		var values []leak.Value
		for _, form := range a.Value.Forms() {
			values = append(values, leak.Value{Label: "--value-file", Bytes: form})
		}
		q.Find, q.NoPEM = leak.FinderOf(values...), !bytes.Contains(a.Value.Text, []byte("-----BEGIN "))
	}
	counter := readCounter{a.Terminal}
	q.Progress = counter.show
	report, err := holders.List(ctx, s.Rotator.Reader, q, a.Filter)
	if counter.erase(); err != nil {
		return false, err
	}
	for _, err := range report.Unread {
		fmt.Fprintf(s.Err, "warning: the list is not complete: %s\n", printable.Text(err.Error()))
	}
	if a.Value != nil && len(a.Value.Text) >= revoked.MinLength {
		concealInNames(report.Rows, string(a.Value.Text))
	}
	if a.OlderThan != nil {
		report.Rows = s.keepOlder(report.Rows, q.Now.Add(-*a.OlderThan))
	}
	return len(report.Unread) == 0 && (a.OlderThan == nil || len(report.Rows) == 0), s.printHolders(report, a, format)
}

func (s Session) keepOlder(rows []holders.Row, limit time.Time) []holders.Row {
	var bounds []string
	rows = slices.DeleteFunc(rows, func(r holders.Row) bool {
		if !r.MayPredate(limit) && r.AtLeast {
			bounds = append(bounds, r.Namespace+"/"+cmp.Or(r.Object, r.Workload))
		}
		return !r.MayPredate(limit)
	})
	if len(bounds) > 0 {
		fmt.Fprintf(s.Err, "note: not listed are the holders of %s, whose age is only a lower bound. "+
			"`kubectl keyturn history -n NAMESPACE NAME` shows when a value was last rotated; if no row says rotation, ask whoever issued it\n",
			printable.Text(cluster.Abridge(slices.Compact(slices.Sorted(slices.Values(bounds))))))
	}
	return rows
}

// concealInNames is for a value that is also the name of something, as "postgres" may be.
func concealInNames(rows []holders.Row, value string) {
	conceal := strings.NewReplacer(value, "(the value)").Replace
	for i := range rows {
		r := &rows[i]
		r.Namespace, r.Workload, r.Object = conceal(r.Namespace), conceal(r.Workload), conceal(r.Object)
		for j, pod := range r.Pods {
			r.Pods[j] = conceal(pod)
		}
	}
}

// readCounter keeps one line of a terminal up to date, if there is one.
type readCounter struct{ terminal io.Writer }

const (
	readCounterStep  = 100
	readCounterWidth = 50
)

func (c readCounter) show(kind string, read int) {
	if c.terminal != nil && (read == 1 || read%readCounterStep == 0) {
		fmt.Fprintf(c.terminal, "\r%-*s", readCounterWidth, fmt.Sprintf("Reading %ss: %d", kind, read))
	}
}

func (c readCounter) erase() {
	if c.terminal != nil {
		fmt.Fprintf(c.terminal, "\r%*s\r", readCounterWidth, "")
	}
}
