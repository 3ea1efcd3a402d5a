package kubelet

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func load(t *testing.T, name string) Recording {
	t.Helper()
	recording, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return recording
}

func TestAPodDoesWhatARealOneDid(t *testing.T) {
	for _, c := range Cases {
		t.Run(c.Name, func(t *testing.T) {
			recording := load(t, c.Name)
			if err := c.Compare(recording, c.Play(recording[0].Pod.Spec)); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestNoOtherAppPassesForARecording(t *testing.T) {
	for _, c := range Cases {
		recording := load(t, c.Name)
		for _, other := range Cases {
			impostor := c
			if impostor.App = other.App; other.Name != c.Name && c.Compare(recording, impostor.Play(load(t, other.Name)[0].Pod.Spec)) == nil {
				t.Errorf("%s passes for %s", other.Name, c.Name)
			}
		}
	}
}

func TestARecordingIsWrittenAsItWasRead(t *testing.T) {
	for _, c := range Cases {
		want, _ := recordings.ReadFile("testdata/" + c.Name + ".txt")
		if got, err := load(t, c.Name).Format(); err != nil || got != string(want) {
			t.Errorf("%s gives %v and\n%s", c.Name, err, got)
		}
	}
}

var oneContainer = corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}}

// startsOf returns the second of each start within a period.
func startsOf(period time.Duration, app func(since time.Duration) App) string {
	var seconds []string
	p := NewPod(&oneContainer, Created)
	for now := Created; !now.IsZero() && now.Sub(Created) <= period; now = p.Next() {
		if p.Advance(now, func() App { return app(now.Sub(Created)) }); p.Starts() > len(seconds) {
			seconds = append(seconds, fmt.Sprint(now.Sub(Created).Seconds()))
		}
	}
	return strings.Join(seconds, " ")
}

// No recording is long enough for these.
func TestBackOff(t *testing.T) {
	for name, c := range map[string]struct {
		app  func(time.Duration) App
		want string
	}{
		// Each is 2 s of running, 1 s until the exit is seen, and the retries that cover 0, 10, 20, 40, 80, 160 and 300 s.
		"it doubles up to five minutes": {func(time.Duration) App { return Crashes }, "1 4 19 46 97 184 355 658 961"},
		"ten good minutes reset it": {func(since time.Duration) App {
			if since == 97*time.Second {
				return Exits(880 * time.Second)
			}
			return Crashes
		}, "1 4 19 46 97 978 993"},
		"a cold cache costs one retry": {func(time.Duration) App { return SecretCacheFails(10 * time.Second) }, "14"},
	} {
		if got := startsOf(1000*time.Second, c.app); got != c.want {
			t.Errorf("%s: the starts are at %s, want %s", name, got, c.want)
		}
	}
}

func TestAPodCanBeDeletedAtAnyTime(t *testing.T) {
	for _, c := range Cases {
		spec := load(t, c.Name)[0].Pod.Spec
		for second := range 40 {
			p, now, ask := NewPod(&spec, Created), Created.Add(time.Duration(second)*time.Second), func() App { return c.App }
			p.Advance(now, ask)
			starts := p.Starts()
			p.Delete(now)
			if p.Advance(now.Add(20*time.Second), ask); !p.Finished() || !p.ReadySince().IsZero() || p.Starts() != starts {
				t.Fatalf("%s, deleted after %d s, is %+v", c.Name, second, p.Status())
			}
		}
	}
}
