namespace: apps
copyLabels: [team]
