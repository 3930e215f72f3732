"""How far a file's times can be trusted."""

_SECOND = 10**9


def in_one_tick(changed: int, moment: int) -> bool:
    """Whether an edit at `moment` might leave a file with the ctime `changed`, in nanoseconds.

    File times advance in ticks, of up to 2 s where they have no fraction.
    """
    return moment - changed <= (_SECOND // 50 if changed % _SECOND else 2 * _SECOND)
