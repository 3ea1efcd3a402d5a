package ops_test

import (
	"fmt"
	"testing"

	"keyturn.dev/keyturn/internal/cluster/clustertest"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/ops"
)

const (
	copyName = "db-cefc053500"
	theCopy  = "Secret/" + copyName
)

func withCopy(t *testing.T) (fake.Namespace, *ops.Ops) {
	c := fake.New(t)
	n, o := c.Namespace("apps"), c.Ops()
	o.GC.MinAge = 0
	n.AddCopy(copyName, "a", "0")
	return n, o
}

func collect(t *testing.T, o *ops.Ops) (string, error) {
	outcomes, err := o.Collect(t.Context(), o.Judge(t.Context(), o.Inventory(t.Context(), "apps"), ops.Enough))
	var results []ops.Result
	for _, outcome := range outcomes {
		results = append(results, outcome.Result)
	}
	return fmt.Sprint(results), err
}

func TestCollectLosesNoRace(t *testing.T) {
	refer := func(n fake.Namespace) {
		n.Apply("{kind: Pod, metadata: {name: late}, spec: {volumes: [" + fake.Mount(copyName) + "]}}")
	}
	for name, c := range map[string]struct {
		// at is the request before which the test steps in.
		at           string
		do           func(fake.Namespace)
		fault        fake.Fault
		want         string
		exists, errs bool
	}{
		"no race":                             {want: "[deleted]"},
		"a reference before the second check": {at: "get " + theCopy, do: refer, want: "[kept]", exists: true},
		"a reference as it is deleted":        {at: "delete " + theCopy, do: refer, want: "[restored]", exists: true},
		"a delete that only seems to fail": {
			at: "delete " + theCopy, do: refer, fault: fake.Fault{Err: fake.ErrInjected, Applied: true}, want: "[restored]", exists: true, errs: true,
		},
		"a hold as it is deleted": {at: "delete " + theCopy, want: "[kept]", exists: true, do: func(n fake.Namespace) {
			n.Patch(theCopy, "metadata: {finalizers: [hold.keyturn.dev/vm]}")
		}},
		"pods cannot be listed afterwards": {at: "delete " + theCopy, want: "[restored]", exists: true, do: func(n fake.Namespace) {
			n.Intercept = failing("list Pod")
		}},
		"it is not immutable": {at: "get " + theCopy, do: func(n fake.Namespace) { n.Patch(theCopy, "immutable: false") }, want: "[kept]", exists: true},
	} {
		t.Run(name, func(t *testing.T) {
			n, o := withCopy(t)
			n.Intercept = func(r fake.Request) fake.Fault {
				if r.String() != c.at {
					return fake.Fault{}
				}
				n.Intercept = nil
				c.do(n)
				return c.fault
			}
			got, err := collect(t, o)
			expect(t, "the result", got, c.want)
			expect(t, "whether there is an error", err != nil, c.errs)
			expect(t, "whether the value is there", string(n.Data(theCopy)["a"]) == "0", c.exists)
		})
	}
}

func TestACopyIsPutBackOnceTheServerAnswersAgain(t *testing.T) {
	for failures, want := range map[int]bool{3: true, 1000: false} {
		n, o := withCopy(t)
		n.Intercept = func(r fake.Request) (fault fake.Fault) {
			if r.Verb == "delete" {
				n.Deploy(web, "", fake.Mount(copyName))
			} else if r.Verb == "create" && failures > 0 {
				failures, fault.Err = failures-1, fake.ErrInjected
			}
			return fault
		}
		_, err := collect(t, o)
		expect(t, "whether it is back", n.Get(theCopy) != nil, want)
		expect(t, "whether all went well", err == nil, want)
	}
}

func TestADryCollectSaysDeletedAndDeletesNothing(t *testing.T) {
	n, o := withCopy(t)
	o.Writer = ops.DryRun{}
	got, err := collect(t, o)
	clustertest.Must(t, err)
	expect(t, "the result", got, "[deleted]")
	expect(t, "writes", len(n.Writes()), 0)
}

func TestProtectPutsBackACopyThatATemplateStillNames(t *testing.T) {
	n, o := withCopy(t)
	protect := func() []ops.Outcome {
		t.Helper()
		outcomes, err := o.Protect(t.Context(), o.Judge(t.Context(), o.Inventory(t.Context(), "apps"), ops.Enough), true)
		clustertest.Must(t, err)
		return outcomes
	}
	n.Deploy(web, "", fake.Mount(copyName))
	protect()
	n.Remove(theCopy)
	protect()
	expect(t, "the finalizers while a pod uses it", fmt.Sprint(n.Get(theCopy).GetFinalizers()), "[keyturn.dev/in-use]")
	n.Patch(web, "spec: {replicas: 0}")
	n.Await(web)
	expect(t, "what became of it", protect()[0].Result, ops.Restored)
	expect(t, "whether it is being deleted", n.Get(theCopy).GetDeletionTimestamp() != nil, false)
}

func TestEachVersionOfAnOriginalIsComparedOnce(t *testing.T) {
	n, o := withCopy(t)
	n.Set("db", "a", "edited")
	n.Annotate("Secret/db", "current", copyName)
	var memory ops.Edits
	for _, want := range []int{2, 0} {
		inv := o.Inventory(t.Context(), "apps")
		n.Requests = nil
		edited, err := o.Edited(t.Context(), inv, &memory)
		clustertest.Must(t, err)
		expect(t, "the edit", fmt.Sprint(edited), "map[secret/db:{[a] [operator]}]")
		expect(t, "requests", len(n.Requests), want)
	}
}
