tls:
  settings: {authClients: no}
