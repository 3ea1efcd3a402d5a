package kubelet

import (
	"embed"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Recording is each status that one pod had, in order.
type Recording []Moment

// Moment is a pod as it was some time after its creation.
type Moment struct {
	At  time.Duration
	Pod *corev1.Pod
}

// Created is when the pod of each Recording that Load returns was.
var Created = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

//go:embed testdata/*.txt
var recordings embed.FS

// Load returns what a real kubelet reported for one of the Cases.
func Load(name string) (Recording, error) {
	text, err := recordings.ReadFile("testdata/" + name + ".txt")
	if err != nil {
		return nil, err
	}
	return Parse(string(text))
}

var (
	timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT[\d:]{8}Z"`)
	offset    = regexp.MustCompile(` [+-]\d+s\b`)
	key       = regexp.MustCompile(`([{,])"(\w+)":`)
	empty     = regexp.MustCompile(`,"\w+":(null|""|\{\})`)
)

// Format gives a line for each part of the pod that has changed: the seconds since
// its creation, which part, and that part in the API's own form. "+3s" is a time.
// It leaves out addresses, ids and mounts.
func (r Recording) Format() (string, error) {
	var text strings.Builder
	written := map[string]string{}
	for _, moment := range r {
		at := fmt.Sprintf("%5.1f", moment.At.Seconds())
		for _, part := range partsOf(moment.Pod) {
			encoded, err := json.Marshal(part.value)
			if err != nil {
				return "", err
			}
			line := timestamp.ReplaceAllStringFunc(empty.ReplaceAllString(string(encoded), ""), func(quoted string) string {
				stamp, _ := time.Parse(`"`+time.RFC3339+`"`, quoted) // The pattern admits nothing else.
				return fmt.Sprintf("%+.0fs", stamp.Sub(moment.Pod.CreationTimestamp.Time).Seconds())
			})
			line = strings.NewReplacer(",\x00", ", ", "\x00", "", `\u0026`, "&", `\u003e`, ">").Replace(key.ReplaceAllString(line, "$1\x00$2: "))
			if id := part.kind + "/" + part.name; written[id] != line {
				fmt.Fprintf(&text, "%5s %-9s %s\n", at, part.kind, line)
				written[id], at = line, "."
			}
		}
	}
	return text.String(), nil
}

type part struct {
	kind, name string
	value      any
}

func partsOf(pod *corev1.Pod) []part {
	parts := []part{
		{kind: "spec", value: pod.Spec},
		{kind: "pod", value: corev1.PodStatus{Phase: pod.Status.Phase, Reason: pod.Status.Reason, StartTime: pod.Status.StartTime}},
	}
	if pod.DeletionTimestamp != nil {
		parts = append(parts, part{kind: "deleted", value: metav1.ObjectMeta{DeletionTimestamp: pod.DeletionTimestamp, DeletionGracePeriodSeconds: pod.DeletionGracePeriodSeconds}})
	}
	for _, c := range pod.Status.Conditions {
		parts = append(parts, part{"condition", string(c.Type), corev1.PodCondition{Type: c.Type, Status: c.Status, Reason: c.Reason, LastTransitionTime: c.LastTransitionTime}})
	}
	add := func(kind string, containers []corev1.ContainerStatus) {
		for _, c := range containers {
			c = *c.DeepCopy()
			for _, end := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
				if end != nil {
					end.ContainerID = ""
				}
			}
			parts = append(parts, part{kind, c.Name, corev1.ContainerStatus{
				Name: c.Name, State: c.State, LastTerminationState: c.LastTerminationState, Ready: c.Ready, Started: c.Started, RestartCount: c.RestartCount,
			}})
		}
	}
	add("init", pod.Status.InitContainerStatuses)
	add("container", pod.Status.ContainerStatuses)
	return parts
}

// Parse reads what Format wrote.
func Parse(text string) (r Recording, err error) {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "recorded", CreationTimestamp: metav1.NewTime(Created)},
	}
	for line := range strings.Lines(text) {
		at, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		kind, value, _ := strings.Cut(rest, " ")
		if at != "." {
			pod = pod.DeepCopy()
			r = append(r, Moment{Pod: pod})
			r[len(r)-1].At, err = time.ParseDuration(at + "s")
		}
		if err == nil {
			err = setPart(pod, kind, []byte(offset.ReplaceAllStringFunc(value, func(text string) string {
				seconds, _ := strconv.Atoi(text[1 : len(text)-1]) // The pattern admits nothing else.
				return " " + strconv.Quote(Created.Add(time.Duration(seconds)*time.Second).Format(time.RFC3339))
			})))
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", line, err)
		}
	}
	return r, nil
}

func setPart(pod *corev1.Pod, kind string, value []byte) error {
	nameOf := func(c corev1.ContainerStatus) string { return c.Name }
	switch kind {
	case "spec":
		return yaml.UnmarshalStrict(value, &pod.Spec)
	case "pod":
		return yaml.UnmarshalStrict(value, &pod.Status)
	case "deleted":
		return yaml.UnmarshalStrict(value, &pod.ObjectMeta)
	case "condition":
		return setItem(&pod.Status.Conditions, value, func(c corev1.PodCondition) string { return string(c.Type) })
	case "init":
		return setItem(&pod.Status.InitContainerStatuses, value, nameOf)
	case "container":
		return setItem(&pod.Status.ContainerStatuses, value, nameOf)
	}
	return fmt.Errorf("a pod has no part %q", kind)
}

// setItem replaces the item of the same name, or adds one.
func setItem[T any](list *[]T, value []byte, nameOf func(T) string) error {
	var item T
	if err := yaml.UnmarshalStrict(value, &item); err != nil {
		return err
	}
	for i, other := range *list {
		if nameOf(other) == nameOf(item) {
			(*list)[i] = item
			return nil
		}
	}
	*list = append(*list, item)
	return nil
}
