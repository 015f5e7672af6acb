"""The exceptions and warnings."""


class Error(RuntimeError):
    """Any failure but a lack of memory, which is a MemoryError, or of a file, an OSError."""


class InvalidError(Error, ValueError):
    """An argument, a model or its data contradicts itself."""


class UnsupportedError(Error):
    """Well formed, but this library or this machine cannot run it."""


class DeviceError(Error):
    """A device's driver failed."""


class ClippingWarning(RuntimeWarning):
    """Floats were more than a step outside a tensor's range, which is usually a mistake."""


def from_status(status: int, text: str) -> Exception:
    kinds = {1: InvalidError, 2: UnsupportedError, 3: MemoryError, 4: OSError, 5: DeviceError}
    return kinds.get(status, Error)(text)
