{{- if .Values.tlsLock.enabled }}
{{- $name := print (include "keyturn.qualifiedName" .) ".tls-lock" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "keyturn.labels" . | nindent 4 }}
spec:
  # The policy sees updates of every kind, so a fault in it must not stop them.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE]}
    excludeResourceRules:
      # These change all the time, and belong to no release.
      - {apiGroups: ["", events.k8s.io], apiVersions: ["*"], resources: [events, nodes], operations: [UPDATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [UPDATE]}
  matchConditions:
    - name: stamped-before-and-after
      expression: >-
        has(oldObject.metadata.annotations) && 'keyturn.dev/tls-mode' in oldObject.metadata.annotations &&
        has(object.metadata.annotations) && 'keyturn.dev/tls-mode' in object.metadata.annotations
    # An old ReplicaSet keeps the stamp that its Deployment had then.
    - name: not-made-by-a-controller
      expression: >-
        !has(oldObject.metadata.ownerReferences) || !oldObject.metadata.ownerReferences.exists(o, has(o.controller) && o.controller)
    # So does an old copy, whose content cannot change.
    - name: not-a-copy
      expression: >-
        !has(oldObject.metadata.labels) || !('keyturn.dev/pinned' in oldObject.metadata.labels)
  variables:
    - {name: before, expression: "oldObject.metadata.annotations['keyturn.dev/tls-mode']"}
    - {name: after, expression: "object.metadata.annotations['keyturn.dev/tls-mode']"}
  validations:
    - expression: variables.before == variables.after
      reason: Forbidden
      message: the release's TLS mode is locked; to switch on purpose, upgrade once without --tls-lock
      messageExpression: >-
        'TLS is locked ' + string(variables.before) + ' for this release, and this would turn it ' + string(variables.after) +
        '. Replicas on TLS cannot talk to replicas on plaintext. Keep it ' + string(variables.before) +
        '; or to switch on purpose, have the replicas accept both or stop them all, and upgrade once without --tls-lock (tls.lock)'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "keyturn.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [{{ .Values.dryRun | ternary "Warn" "Deny" }}]
  {{- with .Values.namespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}
