apiVersion: v2
name: keyturn-controller
description: Rolls pods when a followed Secret changes, publishes CAs, and collects old copies
type: application
version: 0.1.0
appVersion: "0.1.0"
