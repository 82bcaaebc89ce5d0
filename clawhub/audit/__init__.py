"""Checks on a skill's text: secrets before publishing, dangerous patterns before installing."""
