image: nginx:1.28
replicas: 1
password: ""
