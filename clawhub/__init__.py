"""A package manager for OpenClaw skills."""

__version__ = "0.1.0"
