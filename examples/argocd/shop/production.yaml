replicas: 2
password: example-only
