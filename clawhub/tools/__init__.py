"""Installer specs: choosing and running what provides a skill's programs."""
