---
{
  "apiVersion": "v1",
  "kind": "Secret",
  "metadata": {
    "annotations": {
      "keyturn.dev/current": "db-cefc053500"
    },
    "name": "db"
  },
  "stringData": {
    "password": "hunter2"
  }
}
---
{
  "apiVersion": "v1",
  "kind": "Secret",
  "metadata": {
    "name": "db-cefc053500",
    "labels": {
      "keyturn.dev/pinned": "true"
    },
    "annotations": {
      "keyturn.dev/source": "db",
      "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
      "argocd.argoproj.io/sync-options": "Prune=false",
      "kustomize.toolkit.fluxcd.io/prune": "disabled"
    }
  },
  "immutable": true,
  "type": "Opaque",
  "data": {
    "password": "aHVudGVyMg=="
  }
}
---
# Source: chart/templates/web.json
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "annotations": {"keyturn.dev/follow": "secret/elsewhere", "note": "🔑"}}, "spec": {"template": {"spec": {"containers": [{"name": "app", "envFrom": [{"secretRef": {"name": "db-cefc053500"}}, {"secretRef": {"name": "elsewhere"}}]}]}}}}
