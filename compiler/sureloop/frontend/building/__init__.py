"""What expressions stand for, and the builder of statements with its facts."""
