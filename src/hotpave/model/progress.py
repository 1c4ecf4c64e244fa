"""How long steps tell a person what is going on."""


class Progress:
    """Says nothing. The command line passes one that draws on stderr."""

    def step(self, text: str, seconds: float | None = None) -> None:
        """A new step begins, and is expected to take `seconds`."""

    def detail(self, text: str) -> None:
        """How far the present step has come."""

    def note(self, text: str) -> None:
        """Something that the user should know now."""
