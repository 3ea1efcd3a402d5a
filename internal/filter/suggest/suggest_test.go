package suggest

import "testing"

func TestClosest(t *testing.T) {
	candidates := []string{"tls", "include", "exclude", "configMaps"}
	for word, want := range map[string]string{
		"tsl": "tls", "exlude": "exclude", "inclde": "include", "CONFIGMAPS": "configMaps", "configmapss": "configMaps",
		"": "", "x": "", "ssh": "", "retain": "",
	} {
		if got := Closest(word, candidates); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
