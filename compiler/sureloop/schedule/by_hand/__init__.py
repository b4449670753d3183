"""What the steps of a hand-written schedule propose."""
