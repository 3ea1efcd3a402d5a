package harness

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	nodeName = "node"
	// KeepRunning is an annotation that keeps a pod Running which would
	// otherwise run to completion.
	KeepRunning = "e2e.keyturn.dev/keep-running"
	// NeverReady is an annotation that keeps a pod from starting.
	NeverReady = "e2e.keyturn.dev/never-ready"
)

// Kubelet stands in for the scheduler and the kubelet of one node. A pod starts
// only once every Secret, ConfigMap and key that it requires exists. It is then
// Ready, or Succeeded if its restartPolicy is not Always.
type Kubelet struct {
	client kubernetes.Interface
	pods   listers.PodLister
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]

	mu      sync.Mutex
	stalled map[string]bool
	starts  map[string][]Start
	started map[types.UID]Start
	// crashRules are by namespace. A slice in it is replaced, never changed.
	crashRules map[string][]*crashRule
}

func startKubelet(ctx context.Context, clientset kubernetes.Interface) (*Kubelet, error) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{corev1.LabelHostname: nodeName, corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	if _, err := clientset.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	factory := informers.NewSharedInformerFactory(clientset, 0)
	pods := factory.Core().V1().Pods()
	k := &Kubelet{
		client: clientset, pods: pods.Lister(),
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](20*time.Millisecond, time.Second)),
		stalled: map[string]bool{}, starts: map[string][]Start{}, started: map[types.UID]Start{},
		crashRules: map[string][]*crashRule{},
	}
	enqueue := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }})
	if err != nil {
		return nil, err
	}
	factory.Start(ctx.Done())
	context.AfterFunc(ctx, k.queue.ShutDown)
	for range 4 {
		go k.work(ctx)
	}
	return k, nil
}

// Stall keeps new pods in a namespace from starting, until resume is called.
func (k *Kubelet) Stall(namespace string) (resume func()) {
	set := func(stalled bool) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.stalled[namespace] = stalled
	}
	set(true)
	return func() { set(false) }
}

// Starts returns every start of a pod in a namespace so far, oldest first.
func (k *Kubelet) Starts(namespace string) []Start {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.starts[namespace])
}

// Running returns how each Running pod in a namespace last started, given a
// label selector such as "app=web" or "". Terminating and crash-looping pods
// are left out.
func (k *Kubelet) Running(t testing.TB, namespace, selector string) []Start {
	t.Helper()
	pods, err := k.client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	must(t, err)
	k.mu.Lock()
	defer k.mu.Unlock()
	var running []Start
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && waitingMessage(&pod) == "" {
			running = append(running, k.started[pod.UID])
		}
	}
	return running
}

// Restart starts a pod's containers again, as after a crash, and returns what
// they got. If they cannot start it returns why, and the pod stops being Ready
// until they can.
func (k *Kubelet) Restart(t testing.TB, namespace, name string) (Start, error) {
	t.Helper()
	pod, err := k.client.CoreV1().Pods(namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	start, err := resolve(t.Context(), k.client, pod)
	if err != nil {
		must(t, k.setStatus(t.Context(), pod, waitingStatus(pod, err)))
		return Start{}, err
	}
	k.record(pod, start, true)
	if pod.Status.Phase == corev1.PodRunning {
		must(t, k.setStatus(t.Context(), pod, restartedStatus(pod)))
	}
	return start, nil
}

func (k *Kubelet) work(ctx context.Context) {
	for {
		name, stopped := k.queue.Get()
		if stopped {
			return
		}
		pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
		if err != nil || k.advance(ctx, pod) {
			k.queue.Forget(name)
		} else {
			k.queue.AddRateLimited(name)
		}
		k.queue.Done(name)
	}
}

// advance takes a pod one step on, and returns false if it must be tried again.
func (k *Kubelet) advance(ctx context.Context, pod *corev1.Pod) bool {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	switch {
	case pod.DeletionTimestamp != nil:
		now := metav1.NewDeleteOptions(0)
		now.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		return client.IgnoreNotFound(pods.Delete(ctx, pod.Name, *now)) == nil
	case pod.Spec.NodeName == "":
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{}) == nil
	case pod.Status.Phase == corev1.PodRunning:
		return k.supervise(ctx, pod)
	case pod.Status.Phase != corev1.PodPending || pod.Annotations[NeverReady] != "":
		return true
	case k.isStalled(pod.Namespace):
		return false
	}
	start, err := resolve(ctx, k.client, pod)
	if err != nil {
		if waitingMessage(pod) != err.Error() {
			_ = k.setStatus(ctx, pod, waitingStatus(pod, err))
		}
		return false
	}
	k.record(pod, start, waitingMessage(pod) != "")
	status := startedStatus(pod)
	if k.crashRuleFor(pod.Namespace, start).isAtOnce() && status.Phase == corev1.PodRunning {
		status = crashedStatus(pod)
	}
	return k.setStatus(ctx, pod, status) == nil
}

func (k *Kubelet) isStalled(namespace string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.stalled[namespace]
}

// record notes a start once, however often the pod's status has to be written.
func (k *Kubelet) record(pod *corev1.Pod, start Start, again bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, seen := k.started[pod.UID]; again || !seen {
		k.started[pod.UID] = start
		k.starts[pod.Namespace] = append(k.starts[pod.Namespace], start)
	}
}

func (k *Kubelet) setStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	pod = pod.DeepCopy()
	pod.Status = status
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
