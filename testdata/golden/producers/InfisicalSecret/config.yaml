namespace: apps
configMaps: true
