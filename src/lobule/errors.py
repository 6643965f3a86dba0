"""Errors meant for users: each message is a sentence with the cause and the remedy."""


class LobuleError(Exception):
    """The root of every error that Lobule raises on purpose."""


class SlideError(LobuleError):
    """The slide cannot be read, or its scale is unknown or too coarse: status `failed`."""


class DamagedRegionError(SlideError):
    """One region cannot be decoded; the rest of the slide may still be readable."""


class RefusalError(LobuleError):
    """The image was read, but holds no H&E tissue: status `refused`."""


class SetupError(LobuleError):
    """What is wrong would fail every slide, so a run stops."""


class OutputError(SetupError):
    """The output folder cannot take a result."""
