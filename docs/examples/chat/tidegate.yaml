# start.js adds the addresses and the secrets.
history:
  max_age: 30d           # how far back a room scrolls
limits:
  message_bytes: 16KiB
subjects:
  - match: /rooms/*/*/messages
    sender: true         # the server says who wrote each
    retained: false      # a list, with no latest value to keep
