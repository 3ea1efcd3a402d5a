references:
- {group: example.com, kind: Database, path: spec.auth.secretName}
