include: ["db*"]
exclude: ["*-webhook-cert"]
