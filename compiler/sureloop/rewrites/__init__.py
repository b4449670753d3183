"""Translation validation of the passes that rewrite a kernel's loops outside its schedule."""
