"""Features that build on the core, and that the core never imports."""
