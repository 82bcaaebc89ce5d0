"""Where skills are published: one interface, over HTTP or in a folder."""
