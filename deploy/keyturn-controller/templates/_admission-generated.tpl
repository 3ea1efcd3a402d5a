{{/* Generated from the tables in internal/shared/refs by: go test ./internal/cluster/admission -update */}}

{{- define "keyturn.admission.builtInKinds" -}}
- {group: argoproj.io, kind: Rollout, resource: rollouts, path: spec.template}
- {group: apps, kind: Deployment, resource: deployments, path: spec.template}
- {group: apps, kind: StatefulSet, resource: statefulsets, path: spec.template}
- {group: apps, kind: DaemonSet, resource: daemonsets, path: spec.template}
{{- end }}

{{- define "keyturn.admission.bind" -}}
variables:
  # The well-formed ones.
  - name: entries
    expression: >-
      string(object.metadata.annotations['keyturn.dev/pins']).split(',').filter(entry,
      entry.matches('^(secret/|configmap/)[a-z0-9]([-.a-z0-9]*[a-z0-9])?=[0-9a-f]{10}$') && size(entry) - entry.indexOf('/') <= 254)
  - name: objects
    expression: >-
      variables.entries.map(entry, entry.split('=')[0])
  - name: sorted
    expression: >-
      variables.objects.isSorted()
  # The first entry for each object, as secret/db: secret/db-SUFFIX. Only sorted ones, as keyturn writes them, take linear time.
  - name: pins
    expression: >-
      variables.objects.transformMapEntry(i, id,
      variables.sorted ? (i == 0 || variables.objects[i - 1] != id) : variables.objects.indexOf(id) == i,
      {id: variables.entries[i].replace('=', '-')})
  - name: copies
    expression: >-
      variables.pins.transformMapEntry(id, copy, {copy: true})
  # A copy is never bound again.
  - name: names
    expression: >-
      variables.pins.transformMap(id, copy, !(id in variables.copies), copy.split('/')[1])
  - name: place0
    expression: >-
      (object.spec.?initContainers[?0].hasValue() ? object.spec.initContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?env[?0].hasValue() ? item0.env : dyn([])).transformMapEntry(i1, item1,
      'secret/' + item1.?valueFrom.?secretKeyRef.?name.orValue('') in variables.names,
      {'/spec/initContainers/' + string(i0) + '/env/' + string(i1) + '/valueFrom/secretKeyRef/name': variables.names['secret/' + item1.valueFrom.secretKeyRef.name]}))
  - name: place1
    expression: >-
      (object.spec.?initContainers[?0].hasValue() ? object.spec.initContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?env[?0].hasValue() ? item0.env : dyn([])).transformMapEntry(i1, item1,
      'configmap/' + item1.?valueFrom.?configMapKeyRef.?name.orValue('') in variables.names,
      {'/spec/initContainers/' + string(i0) + '/env/' + string(i1) + '/valueFrom/configMapKeyRef/name': variables.names['configmap/' + item1.valueFrom.configMapKeyRef.name]}))
  - name: place2
    expression: >-
      (object.spec.?initContainers[?0].hasValue() ? object.spec.initContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?envFrom[?0].hasValue() ? item0.envFrom : dyn([])).transformMapEntry(i1, item1,
      'secret/' + item1.?secretRef.?name.orValue('') in variables.names,
      {'/spec/initContainers/' + string(i0) + '/envFrom/' + string(i1) + '/secretRef/name': variables.names['secret/' + item1.secretRef.name]}))
  - name: place3
    expression: >-
      (object.spec.?initContainers[?0].hasValue() ? object.spec.initContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?envFrom[?0].hasValue() ? item0.envFrom : dyn([])).transformMapEntry(i1, item1,
      'configmap/' + item1.?configMapRef.?name.orValue('') in variables.names,
      {'/spec/initContainers/' + string(i0) + '/envFrom/' + string(i1) + '/configMapRef/name': variables.names['configmap/' + item1.configMapRef.name]}))
  - name: place4
    expression: >-
      (object.spec.?containers[?0].hasValue() ? object.spec.containers : dyn([])).transformMapEntry(i0, item0,
      (item0.?env[?0].hasValue() ? item0.env : dyn([])).transformMapEntry(i1, item1,
      'secret/' + item1.?valueFrom.?secretKeyRef.?name.orValue('') in variables.names,
      {'/spec/containers/' + string(i0) + '/env/' + string(i1) + '/valueFrom/secretKeyRef/name': variables.names['secret/' + item1.valueFrom.secretKeyRef.name]}))
  - name: place5
    expression: >-
      (object.spec.?containers[?0].hasValue() ? object.spec.containers : dyn([])).transformMapEntry(i0, item0,
      (item0.?env[?0].hasValue() ? item0.env : dyn([])).transformMapEntry(i1, item1,
      'configmap/' + item1.?valueFrom.?configMapKeyRef.?name.orValue('') in variables.names,
      {'/spec/containers/' + string(i0) + '/env/' + string(i1) + '/valueFrom/configMapKeyRef/name': variables.names['configmap/' + item1.valueFrom.configMapKeyRef.name]}))
  - name: place6
    expression: >-
      (object.spec.?containers[?0].hasValue() ? object.spec.containers : dyn([])).transformMapEntry(i0, item0,
      (item0.?envFrom[?0].hasValue() ? item0.envFrom : dyn([])).transformMapEntry(i1, item1,
      'secret/' + item1.?secretRef.?name.orValue('') in variables.names,
      {'/spec/containers/' + string(i0) + '/envFrom/' + string(i1) + '/secretRef/name': variables.names['secret/' + item1.secretRef.name]}))
  - name: place7
    expression: >-
      (object.spec.?containers[?0].hasValue() ? object.spec.containers : dyn([])).transformMapEntry(i0, item0,
      (item0.?envFrom[?0].hasValue() ? item0.envFrom : dyn([])).transformMapEntry(i1, item1,
      'configmap/' + item1.?configMapRef.?name.orValue('') in variables.names,
      {'/spec/containers/' + string(i0) + '/envFrom/' + string(i1) + '/configMapRef/name': variables.names['configmap/' + item1.configMapRef.name]}))
  - name: place8
    expression: >-
      (object.spec.?ephemeralContainers[?0].hasValue() ? object.spec.ephemeralContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?env[?0].hasValue() ? item0.env : dyn([])).transformMapEntry(i1, item1,
      'secret/' + item1.?valueFrom.?secretKeyRef.?name.orValue('') in variables.names,
      {'/spec/ephemeralContainers/' + string(i0) + '/env/' + string(i1) + '/valueFrom/secretKeyRef/name': variables.names['secret/' + item1.valueFrom.secretKeyRef.name]}))
  - name: place9
    expression: >-
      (object.spec.?ephemeralContainers[?0].hasValue() ? object.spec.ephemeralContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?env[?0].hasValue() ? item0.env : dyn([])).transformMapEntry(i1, item1,
      'configmap/' + item1.?valueFrom.?configMapKeyRef.?name.orValue('') in variables.names,
      {'/spec/ephemeralContainers/' + string(i0) + '/env/' + string(i1) + '/valueFrom/configMapKeyRef/name': variables.names['configmap/' + item1.valueFrom.configMapKeyRef.name]}))
  - name: place10
    expression: >-
      (object.spec.?ephemeralContainers[?0].hasValue() ? object.spec.ephemeralContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?envFrom[?0].hasValue() ? item0.envFrom : dyn([])).transformMapEntry(i1, item1,
      'secret/' + item1.?secretRef.?name.orValue('') in variables.names,
      {'/spec/ephemeralContainers/' + string(i0) + '/envFrom/' + string(i1) + '/secretRef/name': variables.names['secret/' + item1.secretRef.name]}))
  - name: place11
    expression: >-
      (object.spec.?ephemeralContainers[?0].hasValue() ? object.spec.ephemeralContainers : dyn([])).transformMapEntry(i0, item0,
      (item0.?envFrom[?0].hasValue() ? item0.envFrom : dyn([])).transformMapEntry(i1, item1,
      'configmap/' + item1.?configMapRef.?name.orValue('') in variables.names,
      {'/spec/ephemeralContainers/' + string(i0) + '/envFrom/' + string(i1) + '/configMapRef/name': variables.names['configmap/' + item1.configMapRef.name]}))
  - name: place12
    expression: >-
      (object.spec.?volumes[?0].hasValue() ? object.spec.volumes : dyn([])).transformMapEntry(i0, item0,
      'secret/' + item0.?secret.?secretName.orValue('') in variables.names,
      {'/spec/volumes/' + string(i0) + '/secret/secretName': variables.names['secret/' + item0.secret.secretName]})
  - name: place13
    expression: >-
      (object.spec.?volumes[?0].hasValue() ? object.spec.volumes : dyn([])).transformMapEntry(i0, item0,
      'configmap/' + item0.?configMap.?name.orValue('') in variables.names,
      {'/spec/volumes/' + string(i0) + '/configMap/name': variables.names['configmap/' + item0.configMap.name]})
  - name: place14
    expression: >-
      (object.spec.?volumes[?0].hasValue() ? object.spec.volumes : dyn([])).transformMapEntry(i0, item0,
      (item0.?projected.?sources[?0].hasValue() ? item0.projected.sources : dyn([])).transformMapEntry(i1, item1,
      'secret/' + item1.?secret.?name.orValue('') in variables.names,
      {'/spec/volumes/' + string(i0) + '/projected/sources/' + string(i1) + '/secret/name': variables.names['secret/' + item1.secret.name]}))
  - name: place15
    expression: >-
      (object.spec.?volumes[?0].hasValue() ? object.spec.volumes : dyn([])).transformMapEntry(i0, item0,
      (item0.?projected.?sources[?0].hasValue() ? item0.projected.sources : dyn([])).transformMapEntry(i1, item1,
      'configmap/' + item1.?configMap.?name.orValue('') in variables.names,
      {'/spec/volumes/' + string(i0) + '/projected/sources/' + string(i1) + '/configMap/name': variables.names['configmap/' + item1.configMap.name]}))
mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        variables.place0.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place1.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place2.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place3.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place4.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place5.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place6.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place7.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place8.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place9.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place10.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place11.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place12.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place13.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place14.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name}) +
        variables.place15.transformList(path, name, JSONPatch{op: 'replace', path: path, value: name})
{{- end }}
