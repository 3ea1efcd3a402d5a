package incidents_test

import (
	"fmt"
	"testing"
	"time"

	"keyturn.dev/keyturn/internal/cluster/clustertest/drill"
	"keyturn.dev/keyturn/internal/cluster/clustertest/fake"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/cluster/run/cli"
)

func TestAWrongValueWithNoOverlapIsExplainedAtOnce(t *testing.T) {
	t.Parallel()
	for value, cause := range map[string]string{"": "its key a has become empty", "typo": "the old value has ended and the new one is wrong"} {
		t.Run(cause, func(t *testing.T) {
			in, server := checked(t)
			in.Apply(fake.Manifest("Deployment/api", "", fake.Env("db", "a")))
			in.Pass(5 * time.Minute)
			server.Takes = []string{"1"}
			in.Also(kubelet.Crashes, func(s fake.Start) bool { return s.Workload != "login" && !server.Accepts(s.Values["db/a"]) })
			in.Set("db", "a", value)
			out, _ := in.Wait(in.BesideController, cli.Retirement{Timeout: 5 * time.Minute})
			in.ExpectLines(out, 1, "waiting for the check CronJob/login", cause)
			in.ExpectLines(out, 1, "The check CronJob/login has failed")
			in.ExpectLines(out, 0, "waiting for", "login", "to leave")
			out, _ = in.Status(nil)
			in.ExpectLines(out, 1, cause)
			in.ExpectLines(out, 1, "no Ready pod of Deployment/api, Deployment/web, Deployment/worker")
			expectReadersOn(in, "typo", "")
		})
	}
}

func TestADryRunOfRevokeExpectsARunningCheckToEnd(t *testing.T) {
	t.Parallel()
	const leaked, fresh = "leaked-password", "fresh-password"
	in, server := checked(t)
	server.Takes = []string{"0", leaked, fresh}
	in.Set("db", "a", leaked)
	in.Remove("Secret/token")
	in.Pass(time.Hour)
	in.Set("db", "a", fresh)
	in.PassUntil(time.Minute, "the check of the old value", func() bool { return len(in.PodNames("login")) > 0 })
	in.ExpectLines(in.ExpectWait(false, 0), 1, "Pod/check-login-old-", "is a check that keyturn runs")
	var gone bool
	out := in.Must(drill.DryRun, func(s cli.Session) (err error) {
		gone, err = s.Revoke(t.Context(), cli.Revocation{Object: drill.DB}, cli.Table)
		return err
	})
	if !gone {
		in.Failf("it expects the value to remain:\n%s", out)
	}
}

func TestThePodOfACronJobIsLeftToFinish(t *testing.T) {
	t.Parallel()
	in := drill.New(t)
	in.Add("Deployment/api", 1, "", "db")
	in.Apply(drill.CronJob("backup", "", fake.Mount("db")))
	in.Apply(fmt.Sprintf("{apiVersion: batch/v1, kind: Job, metadata: {name: backup-1, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: backup, uid: '%s', controller: true}]},"+
		" spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'backup:1'}], volumes: [%s]}}}}", in.Get("CronJob/backup").GetUID(), fake.Mount("db")))
	in.StartJob("Job/backup-1")
	in.Pass(time.Minute)
	in.Set("db", "a", "1")
	in.ExpectLines(in.ExpectWait(false, 0), 1, "Pod/backup-", "let Job/backup-", "finish")
}
