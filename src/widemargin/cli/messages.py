"""What the commands say. It goes to standard error, so that standard output holds only results."""

import sys


def tell(message: str) -> None:
    """Print a message as one line."""
    print(" ".join(message.splitlines()).strip(), file=sys.stderr, flush=True)
