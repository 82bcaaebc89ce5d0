"""What the operations that fetch and place skills share: offers, trust, staged changes and the batch."""
