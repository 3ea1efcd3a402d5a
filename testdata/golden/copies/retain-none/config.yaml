retain: [none]
