package fake

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// App is what a pod does with what it was started on. Its package names the usual ones.
type App = kubelet.App

const gracePeriod = 30 * time.Second

// node is the kubelet's side of all pods.
type node struct {
	// lives has the oldest first, and gone counts those in it that are.
	lives []*life
	gone  int
	due   dueLives
	// arrived has the pods that the kubelet has not seen yet.
	arrived []cluster.Key
	// blocked has those that wait for a Secret or some other Obstacle.
	blocked []*life
	// writes counts those of Secrets and ConfigMaps.
	writes int
	// wasAsked means that some pod may still act on an answer of a Kubelet that is now nil.
	wasAsked bool
}

// life is one pod's on its node.
type life struct {
	*kubelet.Pod
	key cluster.Key
	// holds is what it last started on, and offer what it would have got at its last attempt.
	holds *Start
	offer offer
	// app is the last answer for it.
	app App
	// due is its Next, and index its place in dueLives or -1.
	due   time.Time
	index int
	gone  bool
}

// lingers reports whether a pod would stay for a while if it were deleted.
func (l *life) lingers() bool { return l != nil && l.Scheduled() && !l.Finished() }

// tellKubelet passes on a write.
func (c *Cluster) tellKubelet(key cluster.Key, before, s *stored) {
	switch {
	case slices.Contains(refs.Kinds, refs.Kind(key.Kind)):
		c.node.writes++
	case key.GroupKind() != refs.Pod:
	case before == nil:
		c.node.arrived = append(c.node.arrived, key)
	case s.life != nil && s.id().Deleting && !before.id().Deleting:
		s.life.Delete(c.now)
		c.node.schedule(s.life)
	}
}

func (c *Cluster) runKubelet() {
	n := &c.node
	for _, key := range n.arrived {
		if pod := c.objects[key]; pod != nil && pod.life == nil && !pod.isFinished() {
			c.admit(pod)
		}
	}
	n.arrived = nil
	if c.Kubelet != nil || n.wasAsked {
		n.wasAsked = c.Kubelet != nil
		for _, l := range n.lives {
			if !l.gone && l.holds != nil && !l.Blocked() {
				c.become(l, c.ask(*l.holds))
			}
		}
	}
	n.blocked = slices.DeleteFunc(n.blocked, func(l *life) bool { return l.gone || !l.Blocked() })
	for _, l := range n.blocked {
		c.become(l, c.attempt(l))
	}
	for len(n.due) > 0 && !n.due[0].due.After(c.now) {
		c.advance(n.due[0])
	}
}

func (c *Cluster) ask(start Start) App {
	if c.Kubelet == nil {
		return App{}
	}
	return c.Kubelet(start)
}

// attempt returns what a pod would do if it started now.
func (c *Cluster) attempt(l *life) App {
	if l.offer.Values == nil || l.offer.writes != c.node.writes {
		l.offer = c.resolve(c.objects[l.key], l.holds)
	}
	app := c.ask(l.offer.Start)
	// Of two obstacles, a pod meets the lesser first.
	if lacks := l.offer.lacks; lacks != kubelet.NoObstacle && (app.Obstacle == kubelet.NoObstacle || app.ObstacleFor > 0 || lacks < app.Obstacle || l.holds != nil) {
		app.Obstacle, app.ObstacleFor = lacks, 0
	}
	return app
}

func (c *Cluster) become(l *life, app App) {
	if app != l.app {
		l.app = app
		l.Become(c.now, app)
		c.node.schedule(l)
	}
}

// admit takes a new pod on. If its app runs in an init container or a sidecar that
// the pod lacks, the pod gets one, as from a webhook.
func (c *Cluster) admit(pod *stored) {
	l := &life{key: pod.id().Key, index: -1}
	spec, role := podSpecOf(pod), c.attempt(l).In
	if role != kubelet.Main && len(spec.InitContainers) == 0 {
		injected := fields{"name": "init", "image": "init:1"}
		if role == kubelet.Sidecar {
			injected["name"], injected["restartPolicy"] = "sidecar", string(corev1.ContainerRestartPolicyAlways)
		}
		pod = c.patch(pod, fields{"spec": fields{"initContainers": []any{injected}}})
		spec = podSpecOf(pod)
	}
	l.Pod, pod.life = kubelet.NewPod(spec, c.now), l
	c.node.lives = append(c.node.lives, l)
	c.node.schedule(l)
}

// podSpecOf reads only what a pod's status depends on.
func podSpecOf(pod *stored) *corev1.PodSpec {
	root := refs.Object(pod.Object).Get("spec")
	list := func(field string) (containers []corev1.Container) {
		for _, item := range root.Get(field).Items() {
			container := corev1.Container{Name: item.Get("name").Text(), Image: item.Get("image").Text()}
			if policy := item.Get("restartPolicy").Text(); policy != "" {
				container.RestartPolicy = new(corev1.ContainerRestartPolicy(policy))
			}
			containers = append(containers, container)
		}
		return containers
	}
	spec := &corev1.PodSpec{InitContainers: list("initContainers"), Containers: list("containers"), RestartPolicy: corev1.RestartPolicy(root.Get("restartPolicy").Text())}
	if len(spec.Containers) == 0 {
		spec.Containers = []corev1.Container{{Name: "app"}}
	}
	return spec
}

func (c *Cluster) advance(l *life) {
	starts, wasBlocked := l.Starts(), l.Blocked()
	l.Advance(c.now, func() App {
		l.app = c.attempt(l)
		return l.app
	})
	if l.Blocked() && !wasBlocked {
		c.node.blocked = append(c.node.blocked, l)
	}
	if l.Starts() > starts {
		if l.holds == nil || !maps.Equal(l.holds.Values, l.offer.Values) {
			c.Starts = append(c.Starts, l.offer.Start)
		}
		pod := c.objects[l.key]
		l.holds, pod.started = new(l.offer.Start), cmp.Or(pod.started, c.version+1)
	}
	c.publish(l)
}

// publish writes a pod's status. That drops a deleted pod which has stopped.
func (c *Cluster) publish(l *life) {
	c.node.schedule(l)
	object := merge(c.objects[l.key].Object, fields{"metadata": fields{}})
	object["status"] = statusFields(l.Status())
	c.put(&unstructured.Unstructured{Object: object})
}

func (n *node) schedule(l *life) {
	if l.index >= 0 {
		heap.Remove(&n.due, l.index)
	}
	if l.due = l.Next(); !l.due.IsZero() && !l.gone {
		heap.Push(&n.due, l)
	}
}

func (n *node) forget(l *life) {
	if l == nil {
		return
	}
	l.gone = true
	n.schedule(l)
	if n.gone++; n.gone > len(n.lives)/4 {
		// A copy, since the caller may be in a loop over them.
		n.lives, n.gone = slices.DeleteFunc(slices.Clone(n.lives), func(l *life) bool { return l.gone }), 0
	}
}

// dueLives is a heap, with the one that is due first on top.
type dueLives []*life

func (d dueLives) Len() int           { return len(d) }
func (d dueLives) Less(i, j int) bool { return d[i].due.Before(d[j].due) }

func (d dueLives) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].index, d[j].index = i, j
}

func (d *dueLives) Push(x any) {
	l := x.(*life)
	l.index, *d = len(*d), append(*d, l)
}

func (d *dueLives) Pop() any {
	l := (*d)[len(*d)-1]
	l.index, *d = -1, (*d)[:len(*d)-1]
	return l
}
