"""The `trimtab` command: it parses arguments and prints. `trimtab.client` does the work."""
