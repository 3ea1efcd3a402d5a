package rotations

import (
	"fmt"
	"strings"
	"testing"

	"keyturn.dev/keyturn/e2e/support/site"
	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/decide/rules"
	"keyturn.dev/keyturn/internal/cluster/observe/kinds"
	"keyturn.dev/keyturn/internal/cluster/observe/kube"
	"keyturn.dev/keyturn/internal/cluster/store/record"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// etcd, its client and the API server each refuse from another size on, and in other words.
func TestRecordThatIsTooLargeSaysWhatToDo(t *testing.T) {
	s := site.New(t)
	client, err := kube.New(s.Config, kinds.New())
	clustertest.Must(t, err)
	ofSize := func(kibibytes int) record.Record {
		pins := copies.Pins{marks.Name{Kind: refs.Secret, Name: strings.Repeat("s", 200)}: "0123456789"}
		readers := map[string]rules.Place{}
		for i := range 4 * kibibytes { // Each takes 256 bytes.
			readers[fmt.Sprintf("Deployment/web-%08d", i)] = rules.Place{Pins: pins}
		}
		return record.Record{State: record.State{State: rules.State{Readers: readers}}}
	}
	saved, err := client.SaveRotations(t.Context(), s.NS, ofSize(1490), nil)
	clustertest.Must(t, err)
	for _, size := range []int{1540, 2100, 3100} {
		if _, err := client.SaveRotations(t.Context(), s.NS, ofSize(size), saved); err == nil || !strings.Contains(err.Error(), "pin fewer objects") {
			t.Errorf("a record of %d KiB gave %v, want advice", size, err)
		}
	}
}
