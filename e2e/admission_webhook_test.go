package e2e

import "testing"

func TestAdmissionWhileTheControllerIsDown(t *testing.T) {
	t.Parallel()
	for _, mode := range admissionModes {
		t.Run(mode, func(t *testing.T) {
			s := newClusterSite(t)
			c := s.livePinController(mode)
			c.kill()
			s.must(clusterExpect("whether admission acts", s.admits() == nil, mode == "policy"))
			c.start()
			s.must(s.admits())
		})
	}
}
