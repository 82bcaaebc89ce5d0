"""The folder registry behind the ClawHub HTTP API."""
