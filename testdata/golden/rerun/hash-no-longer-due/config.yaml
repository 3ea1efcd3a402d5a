exclude: [certs]
