retain: [helm]
