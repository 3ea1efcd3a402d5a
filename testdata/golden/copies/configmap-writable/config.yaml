configMaps: true
