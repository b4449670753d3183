"""Functions with no annotations, each with the arguments that it is raced on."""
