package status

import (
	"fmt"
	"slices"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/roll"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// stalePods returns the pods that started before a followed object changed,
// and those objects.
func stalePods(pods []cluster.Holder, sights []roll.Sight) (names, causes []string) {
	names = []string{}
	for _, pod := range pods {
		if slices.ContainsFunc(sights, func(s roll.Sight) bool { return pod.Started.Before(s.Changed) }) {
			names = append(names, pod.Name)
		}
	}
	for _, sight := range sights {
		if slices.ContainsFunc(pods, func(pod cluster.Holder) bool { return pod.Started.Before(sight.Changed) }) {
			causes = append(causes, sight.ID.String())
		}
	}
	return names, causes
}

func staleProblem(workload cluster.Holder, following Following, pods, causes []string) cluster.Problem {
	advice := "`kubectl rollout restart` replaces them"
	switch {
	case following.Wait != nil:
		advice = "the roll waits: " + following.Wait.Message
	case following.Due:
		advice = "`kubectl keyturn sync` rolls them"
	case workload.Workload.Manual:
		advice = "the workload replaces no pod by itself, so delete them or resume its rollout"
	case workload.Workload.Rolling:
		advice = "its rollout has not finished"
	}
	return cluster.Problem{
		Object: workload.Identity, Reason: cluster.StalePods,
		Message: fmt.Sprintf("%s started before the last change to %s; %s", cluster.Abridge(pods), cluster.Abridge(causes), advice),
	}
}

// missingCopies finds the pods, templates and originals that name a copy which
// is gone. Each is reported once, on the workload that it belongs to.
func missingCopies(inv *cluster.Inventory, holders []cluster.Holder) []cluster.Problem {
	if len(inv.Unlisted) > 0 {
		return nil
	}
	var problems []cluster.Problem
	report := func(object cluster.Identity, name marks.Name, consequence string) {
		if _, exists := inv.Objects[name]; exists {
			return
		}
		problem := cluster.Problem{Object: object, Reason: cluster.MissingCopy, Message: fmt.Sprintf(
			"the copy %s is gone, %s; apply the manifests that made it again", name, consequence)}
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	for _, h := range holders {
		if h.Finished || h.Deleting || inv.IsHistory(h) {
			continue
		}
		for _, ref := range h.Refs {
			if cluster.LooksLikeCopy(ref.ID.Name) {
				report(inv.Top(h).Identity, ref.ID, "and pods that start now will not get it")
			}
		}
	}
	for _, original := range inv.Select(func(m cluster.Meta) bool { return m.Current != "" }) {
		report(original.Identity, original.Sibling(original.Current), "though it is the current one")
	}
	return problems
}

func editedOriginals(f Facts) []cluster.Problem {
	var problems []cluster.Problem
	for _, original := range f.Inventory.Select(func(m cluster.Meta) bool { return len(f.Edited[m.ID()]) > 0 }) {
		problems = append(problems, cluster.Problem{Object: original.Identity, Reason: cluster.EditedOriginal, Message: fmt.Sprintf(
			"it differs from its current copy %s in %s, and pods read the copy; make the change in the manifests and apply them",
			original.Current, cluster.Abridge(f.Edited[original.ID()]))})
	}
	return problems
}
