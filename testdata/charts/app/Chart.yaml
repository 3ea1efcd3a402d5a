apiVersion: v2
name: app
description: The habits of public charts that keyturn must not break.
version: 1.0.0
