"""How long steps tell a person what is going on."""

from collections.abc import Callable


class Progress:
    """Says nothing. The command line passes one that draws on stderr."""

    def step(self, text: str, seconds: float | None = None) -> None:
        """A new step begins, and is expected to take `seconds`."""

    def detail(self, text: str) -> None:
        """How far the present step has come."""

    def watch(self, detail: Callable[[], str]) -> None:
        """The present step cannot say how far it has come, but this can be asked."""

    def note(self, text: str) -> None:
        """Something that the user should know now."""
