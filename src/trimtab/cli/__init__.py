"""The `trimtab` command: one module for each subcommand."""
