tls: {enabled: true}
