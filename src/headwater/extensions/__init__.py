"""Features that build on the core, and that the core never imports."""


def register() -> None:
    """Plug the extensions into the core. Each entry point calls this first."""
