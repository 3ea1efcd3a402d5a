# The spec of the CRD. `go test ./internal/cluster/store/record -update` writes it from the Go types.
group: keyturn.dev
names:
  kind: RotationRecord
  listKind: RotationRecordList
  plural: rotationrecords
  singular: rotationrecord
scope: Namespaced
versions:
- additionalPrinterColumns:
  - jsonPath: .status.conditions[?(@.type=="Ready")].status
    name: Ready
    type: string
  - jsonPath: .status.conditions[?(@.type=="Ready")].reason
    name: Reason
    type: string
  - jsonPath: .status.conditions[?(@.type=="Ready")].message
    name: Message
    type: string
  - jsonPath: .metadata.creationTimestamp
    name: Age
    type: date
  name: v1alpha1
  schema:
    openAPIV3Schema:
      description: The rotations of one namespace's live-pinned Secrets and ConfigMaps.
      properties:
        apiVersion:
          type: string
        kind:
          type: string
        metadata:
          type: object
        spec:
          description: What people ask for. kubectl keyturn undo and retry write here.
          properties:
            retry:
              description: Objects whose halts and undos are to end. keyturn takes
                each out once it has done that.
              items:
                pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                type: string
              type: array
            undo:
              additionalProperties:
                maxLength: 10
                pattern: ^([0-9a-f]{10})$
                type: string
              description: For each object, a version that has passed, to put in place
                of the current one until that changes.
              maxProperties: 1000
              type: object
          type: object
        state:
          description: What keyturn has seen and decided. It is not in status, since
            backups drop that.
          properties:
            accepted:
              additionalProperties:
                maxLength: 10
                pattern: ^([0-9a-f]{10})$
                type: string
              description: The versions that looked like a mistake, and that a retry
                has let through.
              type: object
            admission:
              description: What admission goes by, beside the versions.
              properties:
                fresh:
                  additionalProperties:
                    properties:
                      until:
                        format: date-time
                        type: string
                      version:
                        maxLength: 10
                        pattern: ^([0-9a-f]{10})$
                        type: string
                    required:
                    - version
                    - until
                    type: object
                  description: The objects that were written so lately that a deploy
                    takes their current version along.
                  type: object
                held:
                  description: The workloads whose deploys take nothing along, as
                    they are paused or outside their windows.
                  items:
                    maxLength: 1024
                    pattern: ^([A-Z][A-Za-z0-9.-]{0,317}/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                    type: string
                  type: array
                ignore:
                  description: The Namespace's keyturn.dev/ignore, in the same form.
                  items:
                    maxLength: 1024
                    pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?|(secret|configmap)/\*)$
                    type: string
                  type: array
                leftOut:
                  description: The workloads that get no pins, as another controller
                    rolls their values out.
                  items:
                    maxLength: 1024
                    pattern: ^([A-Z][A-Za-z0-9.-]{0,317}/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                    type: string
                  type: array
                livePin:
                  description: The Namespace's keyturn.dev/live-pin, with entries
                    such as secret/db and configmap/*.
                  items:
                    maxLength: 1024
                    pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?|(secret|configmap)/\*)$
                    type: string
                  type: array
                withheld:
                  description: The objects of which a workload that has no pin gets
                    none, as when the current version has no copy.
                  items:
                    pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                    type: string
                  type: array
              type: object
            checks:
              additionalProperties:
                properties:
                  asked:
                    description: Since when a workload waits for a run that is no
                      older than this.
                    format: date-time
                    type: string
                  failing:
                    description: Since when the new versions have not passed.
                    format: date-time
                    type: string
                  job:
                    properties:
                      name:
                        maxLength: 1024
                        pattern: ^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                        type: string
                      seen:
                        type: boolean
                      since:
                        format: date-time
                        type: string
                    required:
                    - name
                    - since
                    type: object
                  last:
                    description: The last run that came to an end.
                    properties:
                      began:
                        format: date-time
                        type: string
                      ended:
                        format: date-time
                        type: string
                      failedJob:
                        maxLength: 1024
                        pattern: ^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                        type: string
                      new:
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      old:
                        description: The versions that readers hold. With none, only
                          the new ones are tested.
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      onNew:
                        pattern: ^(passed|failed)$
                        type: string
                      onOld:
                        pattern: ^(passed|failed)$
                        type: string
                    required:
                    - began
                    type: object
                  open:
                    description: The run that is under way.
                    properties:
                      began:
                        format: date-time
                        type: string
                      ended:
                        format: date-time
                        type: string
                      failedJob:
                        maxLength: 1024
                        pattern: ^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                        type: string
                      new:
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      old:
                        description: The versions that readers hold. With none, only
                          the new ones are tested.
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      onNew:
                        pattern: ^(passed|failed)$
                        type: string
                      onOld:
                        pattern: ^(passed|failed)$
                        type: string
                    required:
                    - began
                    type: object
                  resumes:
                    description: When a run is tried again after that.
                    format: date-time
                    type: string
                  trouble:
                    description: Why the last Job has shown nothing.
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                type: object
              description: The runs of each CronJob that says keyturn.dev/check, while
                it has something to test.
              type: object
            ended:
              additionalProperties:
                items:
                  maxLength: 10
                  pattern: ^([0-9a-f]{10})$
                  type: string
                type: array
              description: The versions on which a check has failed while it passed
                on a newer one.
              type: object
            halts:
              description: The values that a workload has failed on.
              items:
                properties:
                  at:
                    format: date-time
                    type: string
                  by:
                    description: The workload that failed last.
                    maxLength: 1024
                    pattern: ^([A-Z][A-Za-z0-9.-]{0,317}/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                    type: string
                  detail:
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                  failures:
                    minimum: 0
                    type: integer
                  gone:
                    description: Since when no original and no workload has any of
                      the values.
                    format: date-time
                    type: string
                  lasted:
                    description: For how many seconds after the soak a failure has
                      taken to come, at most.
                    minimum: 0
                    type: integer
                  outage:
                    description: Whether one took a workload's last Ready pod.
                    type: boolean
                  stuck:
                    description: Whether the move said nothing of the values. They
                      are then halted for that workload alone.
                    type: boolean
                  suspects:
                    items:
                      properties:
                        keys:
                          items:
                            maxLength: 1024
                            pattern: ^([-._a-zA-Z0-9]{1,253})$
                            type: string
                          minItems: 1
                          type: array
                        object:
                          pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                          type: string
                        version:
                          maxLength: 10
                          pattern: ^([0-9a-f]{10})$
                          type: string
                      required:
                      - object
                      - version
                      - keys
                      type: object
                    minItems: 1
                    type: array
                  tried:
                    description: Each set of pins that has failed.
                    items:
                      pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                      type: string
                    type: array
                  unwell:
                    description: Since when that workload is unwell while another
                      is healthy.
                    format: date-time
                    type: string
                required:
                - suspects
                - by
                - at
                type: object
              type: array
            history:
              description: The last rolls, oldest first. No decision reads them.
              items:
                properties:
                  changes:
                    items:
                      properties:
                        keys:
                          items:
                            maxLength: 1024
                            pattern: ^([-._a-zA-Z0-9]{1,253})$
                            type: string
                          type: array
                        manager:
                          description: The field manager that wrote them.
                          maxLength: 1024
                          pattern: ^([^\x00-\x1f\x7f]*)$
                          type: string
                        object:
                          pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                          type: string
                        version:
                          maxLength: 10
                          pattern: ^([0-9a-f]{10})$
                          type: string
                        written:
                          description: When the keys were.
                          format: date-time
                          type: string
                      required:
                      - object
                      type: object
                    type: array
                  detail:
                    description: Why it failed.
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                  outcome:
                    pattern: ^(completed|failed|rolled back|superseded|nothing restarted)$
                    type: string
                  purpose:
                    pattern: ^(rotation|adoption|unpinning|repair|rollback|forward|undo|deploy|halt)$
                    type: string
                  revision:
                    description: The workload's at the end.
                    minimum: 0
                    type: integer
                  started:
                    format: date-time
                    type: string
                  workload:
                    maxLength: 1024
                    pattern: ^([A-Z][A-Za-z0-9.-]{0,317}/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                    type: string
                required:
                - purpose
                - started
                type: object
              type: array
            obeysReloader:
              description: Whether Reloader's annotations count.
              type: boolean
            objects:
              additionalProperties:
                properties:
                  current:
                    description: What the original holds. If left out, the last that
                      passed.
                    maxLength: 10
                    pattern: ^([0-9a-f]{10})$
                    type: string
                  passed:
                    description: The versions on which one has, oldest first.
                    items:
                      maxLength: 10
                      pattern: ^([0-9a-f]{10})$
                      type: string
                    maxItems: 100
                    type: array
                  serve:
                    description: What stands in for the current version while that
                      is halted, undone or revoked.
                    maxLength: 10
                    pattern: ^([0-9a-f]{10})$
                    type: string
                  unproved:
                    description: The keys on whose current value no workload has got
                      through its soak.
                    items:
                      maxLength: 1024
                      pattern: ^([-._a-zA-Z0-9]{1,253})$
                      type: string
                    type: array
                type: object
              description: The versions of each pinned Secret and ConfigMap.
              type: object
            paces:
              additionalProperties:
                properties:
                  endedAt:
                    format: date-time
                    type: string
                  gathersSince:
                    description: When its pause period began.
                    format: date-time
                    type: string
                  rolledAt:
                    format: date-time
                    type: string
                  streak:
                    description: How many rolls in a row each came on the heels of
                      the one before.
                    minimum: 0
                    type: integer
                type: object
              description: When each workload last rolled, for as long as the loop
                guard needs that.
              type: object
            pacing:
              description: The controller's flags, by which kubectl keyturn goes too.
              properties:
                debounce:
                  pattern: ^(([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                  type: string
                loopLimit:
                  minimum: 0
                  type: integer
                loopWindow:
                  pattern: ^(([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                  type: string
                maxInFlight:
                  minimum: 0
                  type: integer
                rollTimeout:
                  pattern: ^(([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                  type: string
                soak:
                  pattern: ^(([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                  type: string
                watch:
                  pattern: ^(([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                  type: string
                widens:
                  description: Whether more may roll at once as more are healthy on
                    a value.
                  type: boolean
              type: object
            queuedBehind:
              description: How many rolls may run at once, while one here waits for
                that.
              minimum: 0
              type: integer
            readers:
              additionalProperties:
                properties:
                  left:
                    description: The pins that it has lately moved away from, oldest
                      first.
                    items:
                      properties:
                        at:
                          format: date-time
                          type: string
                        pins:
                          pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                          type: string
                      required:
                      - pins
                      - at
                      type: object
                    type: array
                  move:
                    properties:
                      deploy:
                        description: Whether it is part of a deploy, whose failure
                          halts nothing and is not taken back.
                        type: boolean
                      dropped:
                        description: The pins that have failed, or were given up,
                          just before this move.
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      from:
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      outdated:
                        description: Whether a value that it brings has been replaced
                          since.
                        type: boolean
                      phase:
                        pattern: ^(Moving|Watched|Returning)$
                        type: string
                      served:
                        description: Whether it had a Ready pod before.
                        type: boolean
                      since:
                        description: When it set out, or turned back.
                        format: date-time
                        type: string
                      to:
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      try:
                        description: Whether it brings a value that is not known to
                          be good.
                        type: boolean
                      until:
                        description: When the watch ends.
                        format: date-time
                        type: string
                      was:
                        description: How the workload stood before.
                        pattern: ^(healthy|sick|down|empty)$
                        type: string
                    required:
                    - phase
                    - since
                    type: object
                  pins:
                    description: Those that its pod template was last seen with.
                    pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                    type: string
                  rested:
                    description: When it may try those again.
                    format: date-time
                    type: string
                  tried:
                    description: A checksum of each set of pins that it has tried
                      since it went down.
                    items:
                      maxLength: 1024
                      pattern: ^([0-9a-f]{16})$
                      type: string
                    type: array
                  undone:
                    description: The objects whose pins someone set back, as with
                      kubectl rollout undo.
                    items:
                      pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                      type: string
                    type: array
                type: object
              description: The pins of each workload, and its open move.
              type: object
            refusals:
              additionalProperties:
                maxLength: 1024
                pattern: ^([^\x00-\x1f\x7f]*)$
                type: string
              description: Why an object's copy could not be made.
              type: object
            restless:
              description: The objects that change faster than a value can soak.
              items:
                pattern: ^((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                type: string
              type: array
            verifications:
              additionalProperties:
                properties:
                  asked:
                    description: Since when a workload waits for a run that is no
                      older than this.
                    format: date-time
                    type: string
                  failing:
                    description: Since when the new versions have not passed.
                    format: date-time
                    type: string
                  job:
                    properties:
                      name:
                        maxLength: 1024
                        pattern: ^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                        type: string
                      seen:
                        type: boolean
                      since:
                        format: date-time
                        type: string
                    required:
                    - name
                    - since
                    type: object
                  last:
                    description: The last run that came to an end.
                    properties:
                      began:
                        format: date-time
                        type: string
                      ended:
                        format: date-time
                        type: string
                      failedJob:
                        maxLength: 1024
                        pattern: ^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                        type: string
                      new:
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      old:
                        description: The versions that readers hold. With none, only
                          the new ones are tested.
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      onNew:
                        pattern: ^(passed|failed)$
                        type: string
                      onOld:
                        pattern: ^(passed|failed)$
                        type: string
                    required:
                    - began
                    type: object
                  open:
                    description: The run that is under way.
                    properties:
                      began:
                        format: date-time
                        type: string
                      ended:
                        format: date-time
                        type: string
                      failedJob:
                        maxLength: 1024
                        pattern: ^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)$
                        type: string
                      new:
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      old:
                        description: The versions that readers hold. With none, only
                          the new ones are tested.
                        pattern: ^(((secret|configmap)/[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?=[0-9a-f]{10},?)*)$
                        type: string
                      onNew:
                        pattern: ^(passed|failed)$
                        type: string
                      onOld:
                        pattern: ^(passed|failed)$
                        type: string
                    required:
                    - began
                    type: object
                  resumes:
                    description: When a run is tried again after that.
                    format: date-time
                    type: string
                  trouble:
                    description: Why the last Job has shown nothing.
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                type: object
              description: The same for keyturn.dev/verify.
              type: object
          type: object
          x-kubernetes-map-type: atomic
        status:
          properties:
            conditions:
              items:
                properties:
                  lastTransitionTime:
                    format: date-time
                    type: string
                  message:
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                  reason:
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                  status:
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                  type:
                    maxLength: 1024
                    pattern: ^([^\x00-\x1f\x7f]*)$
                    type: string
                required:
                - type
                - status
                type: object
              type: array
          type: object
          x-kubernetes-map-type: atomic
      type: object
      x-kubernetes-validations:
      - message: a namespace has one RotationRecord, named keyturn
        rule: self.metadata.name == 'keyturn'
      - message: spec.undo can name only a version that has passed; state.objects
          lists them
        rule: '!has(self.spec) || !has(self.spec.undo) || has(self.state) && has(self.state.objects)
          && self.spec.undo.all(o, o in self.state.objects && has(self.state.objects[o].passed)
          && self.spec.undo[o] in self.state.objects[o].passed)'
  served: true
  storage: true
