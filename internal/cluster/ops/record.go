package ops

import (
	"context"

	"keyturn.dev/keyturn/internal/cluster/baseline"
	"keyturn.dev/keyturn/internal/shared/marks"
)

// record stores the assessment's baseline, and rolls nothing.
func (o *Ops) record(ctx context.Context, _ *Plan, step *Step) error {
	if err := o.saveBaseline(ctx, step.Identity, step.Baseline, &step.memory.stored); err != nil {
		return err
	}
	step.confirmRestart()
	if step.Unrecorded == "" {
		return nil
	}
	return o.Writer.Annotate(ctx, step.Identity, map[string]string{marks.Unrecorded: ""})
}

// confirmRestart counts the roll of a declared kind, now that its end is on record.
func (s *Step) confirmRestart() {
	if ended := s.Ended; ended != nil && s.Declared && ended.Outcome == baseline.Completed {
		s.Restarted = true
	}
}
