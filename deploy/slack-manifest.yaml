# Create a Slack app from this. docs/how-to/slack.md has the steps.
display_information:
  name: Sayso
  description: Approve or reject what agents want to do
features:
  bot_user:
    display_name: Sayso
oauth_config:
  scopes:
    bot: ["chat:write", "users:read", "users:read.email"]
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  token_rotation_enabled: false
