"""Where skills are installed: the lock, origin records, the cache and the transaction."""
