use_default_settings: true
server:
  # Only the gateway can reach it, and the limiter would take the gateway for a bot.
  limiter: false
search:
  formats: [html, json]
