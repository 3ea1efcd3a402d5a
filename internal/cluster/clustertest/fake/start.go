package fake

import (
	"slices"
	"strings"

	"keyturn.dev/keyturn/internal/cluster"
	"keyturn.dev/keyturn/internal/cluster/clustertest/kubelet"
	"keyturn.dev/keyturn/internal/shared/copies"
	"keyturn.dev/keyturn/internal/shared/marks"
	"keyturn.dev/keyturn/internal/shared/refs"
)

// Start is what a pod was given when it started.
type Start struct {
	Pod cluster.Key
	// Workload is the name of the one that it belongs to.
	Workload string
	// Image is its first container's, which Ship sets. Deploy is the annotation that Redeploy sets.
	Image, Deploy string
	// Values is by "NAME/key". A copy's values stand under its original's name.
	Values map[string]string
}

// offer is what a pod would start on.
type offer struct {
	Start
	// lacks says whether something that it requires is missing.
	lacks kubelet.Obstacle
	// writes is the node's count when this was read.
	writes int
}

// resolve reads a pod's Secrets and ConfigMaps. A volume that is mounted keeps
// its files if it cannot be refreshed, so it stops no restart.
func (c *Cluster) resolve(pod *stored, holds *Start) offer {
	root, id := refs.Object(pod.Object), pod.id()
	o := offer{writes: c.node.writes, Start: Start{
		Pod: id.Key, Image: podSpecOf(pod).Containers[0].Image, Deploy: root.Get("metadata", "annotations", "deploy").Text(), Values: map[string]string{},
	}}
	for known := true; known; id, known = c.owners.byUID[id.Owner] {
		o.Workload = id.Name
	}
	spec := pod.nested("spec")
	if !c.readInto(o.Values, pod, fields{"containers": spec["containers"], "initContainers": spec["initContainers"]}, nil) {
		o.lacks = kubelet.NoVariable
	}
	if !c.readInto(o.Values, pod, fields{"volumes": spec["volumes"]}, holds) && holds == nil {
		o.lacks = kubelet.NoVolume
	}
	return o
}

// readInto reads what a part of a pod's spec names, and reports whether all that
// it requires is there. What is not comes from former, if that is given.
func (c *Cluster) readInto(values map[string]string, pod *stored, part fields, former *Start) bool {
	complete := true
	for _, ref := range refs.InPodSpec(refs.Object(part)) {
		name := ref.Name.Text()
		object := c.objectOf(c.objects[cluster.KeyOf(pod.GetNamespace(), marks.Name{Kind: ref.Kind, Name: name})])
		if stem, _, isCopy := copies.Split(name); isCopy {
			name = stem
		}
		if !ref.Optional && (object == nil || slices.ContainsFunc(ref.Keys, func(key string) bool { _, has := object.Data[key]; return !has })) {
			complete = false
			former.copyTo(values, name)
		} else if object != nil {
			for key, value := range object.Data {
				if ref.Reads(key) {
					values[name+"/"+key] = string(value)
				}
			}
		}
	}
	return complete
}

func (s *Start) copyTo(values map[string]string, name string) {
	if s == nil {
		return
	}
	for id, value := range s.Values {
		if strings.HasPrefix(id, name+"/") {
			values[id] = value
		}
	}
}
