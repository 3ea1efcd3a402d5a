tls:
  enabled: true
  issuerRef: {name: pca, kind: AWSPCAClusterIssuer, group: awspca.cert-manager.io}
