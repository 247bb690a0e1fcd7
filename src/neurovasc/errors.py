"""The errors that a user can act on. Commands print them without a traceback."""


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the way out."""


class RefusedError(InputError):
    """A readable scan that lies outside what the method or model can answer for."""
