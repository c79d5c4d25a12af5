"""How a broken promise is told from a fault of the test's own."""


class Violation(AssertionError):
    pass


def require(condition, message):
    if not condition:
        raise Violation(message)
