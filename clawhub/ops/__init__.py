"""One module per use case. Each makes a plan, then applies it."""
