password: one
# A Job that is no hook, and hooks, all reading the password.
jobs: false
# A Secret whose value is not base64.
broken: false
# The Secret that the StatefulSet and web mount as "tls".
tlsSecret: ""
# Fields for a keyturn Config in the chart itself.
keyturn: {}
