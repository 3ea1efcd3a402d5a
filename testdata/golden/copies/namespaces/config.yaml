namespace: a
