"""Input that cannot be used."""


class BadRecordError(ValueError):
    """One record is malformed or impossible. It is stored with this message as the reason."""


class BadFileError(ValueError):
    """A file cannot be read. The message names the file and the cause."""


class UnknownFormatError(BadFileError):
    """The settings file names a format that is not installed."""
