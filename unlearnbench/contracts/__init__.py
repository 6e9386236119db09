"""What each kind of plugin implements: one module a kind."""
