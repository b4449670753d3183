"""What `sureloop lsp` and `sureloop mcp` run. A user's file is imported only in a child process."""
