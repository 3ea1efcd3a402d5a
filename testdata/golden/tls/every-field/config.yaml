release: shop
namespace: apps
tls:
  enabled: true
  clusterDomain: corp.internal
  certificates:
  - name: server
    secretName: web-tls
    services: [web]
    dnsNames: [shop.example.com]
    ipAddresses: [192.0.2.1]
    duration: 365d
    renewBefore: 30d12h
    usages: [server auth, key encipherment]
    privateKey: {algorithm: RSA, size: 3072, encoding: PKCS8}
  - name: client
    services: []
    localhost: false
    commonName: worker
    uris: [spiffe://corp.internal/ns/apps/sa/worker]
    subject: {organizations: [Example], organizationalUnits: [Workers]}
    privateKey: {algorithm: Ed25519, rotationPolicy: Never}
