package patches

import (
	"keyturn.dev/keyturn/internal/filter/plan"
	"keyturn.dev/keyturn/internal/filter/stream"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// follow tells the cluster side what to roll each workload for.
func follow(p *plan.Plan) error {
	for _, w := range p.Workloads {
		if !w.Followed || w.Follows.IsEmpty() && !w.AsksForReloads() {
			continue
		}
		if w.FollowsMore {
			if err := w.AnnotationField(marks.Follow).Set(stream.String(w.Follows.String())); err != nil {
				return err
			}
		}
		// Helm 3 sends a null on at each upgrade, which would erase the cluster
		// side's annotation and roll the pods.
		for _, pod := range w.Pods {
			if pod.Annotations.IsNull() {
				if err := pod.Annotations.Set(stream.Mapping()); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
