workloads:
- {group: example.com, kind: Pool, path: "spec.groups[].template"}
