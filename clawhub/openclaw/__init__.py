"""What OpenClaw does with skills: its config, discovery, gates and prompt. Read-only."""
