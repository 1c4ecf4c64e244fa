"""The `hotpave` command. It imports nothing slow until it is ready for Ctrl-C."""

import signal
import sys


def main() -> None:
    interrupts = []

    def interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    def unraisable(what: "sys.UnraisableHookArgs") -> None:
        """Python can only print an exception that arrives in a finalizer, so it is raised again a moment later."""
        if isinstance(what.exc_value, KeyboardInterrupt):
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        else:
            sys.__unraisablehook__(what)

    try:
        try:
            sys.unraisablehook = unraisable
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                signal.signal(signal.SIGINT, interrupt)
            from hotpave.cli.app import run

            run()
        finally:
            # What is left to do is to end the workers and to remove their files.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if interrupts and _follows_interrupt(error):
            sys.exit(128 + signal.SIGINT)
        raise


def _follows_interrupt(error: BaseException | None) -> bool:
    """Libraries wrap a KeyboardInterrupt in errors of their own, and compiled modules drop it as they load."""
    while error and not isinstance(error, KeyboardInterrupt | ImportError):
        error = error.__cause__ or error.__context__
    return error is not None
