"""What a skill is: its name, version, front matter, files and digests. No network."""
