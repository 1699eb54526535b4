"""How a run says that a promise did not hold."""


class Broken(AssertionError):
    pass


def require(holds, promise, what):
    if not holds:
        raise Broken(f"promise {promise}: {what}")
