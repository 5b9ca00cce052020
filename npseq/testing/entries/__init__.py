"""The registry's entries. Every module here is loaded, and enters its own with `register`."""
