"""What `publish` and `sync` share: whose a folder is, how it stands, and the plan to send it."""
