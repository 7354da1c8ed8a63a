"""The known chain is outer > middle > inner. `sorted` calls `middle` from C."""

import time


def inner(x: int) -> int:
    return (x * x + 7) % 1009


def middle(x: int) -> int:
    return inner(x) + inner(x + 1)


def outer() -> list[int]:
    return sorted(range(2000), key=middle)


while time.process_time() < 1:
    outer()
