---
{
  "apiVersion": "v1",
  "kind": "Secret",
  "metadata": {
    "name": "db"
  },
  "stringData": {
    "password": "hunter2"
  }
}
---
# Source: chart/templates/web.json
{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "annotations": {"note": "🔑"}}, "spec": {"template": {"spec": {"containers": [{"name": "app", "envFrom": [{"secretRef": {"name": "db"}}, {"secretRef": {"name": "elsewhere"}}]}]}}}}
