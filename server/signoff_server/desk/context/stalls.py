"""When the server last stood still: asleep, stopped or starting. Calls sent meanwhile reach it late."""

from signoff_shared.clock import MILLISECOND_NS, MINUTE_NS, SECOND_NS

UNREAD_FOR_NS = 2 * SECOND_NS  # after it wakes, for the calls that wait in this machine's sockets
_RESENT_FOR_NS = 2 * MINUTE_NS  # the longest that another machine's TCP waits to try again
_STALL_NS = 750 * MILLISECOND_NS  # the timers run every half second


class Stalls:
    def __init__(self, started_at_ns: int) -> None:
        self._began_ns = started_at_ns - 1  # before whatever fires at start-up
        self._awake_at_ns = self._ended_ns = started_at_ns

    def note_awake(self, now_ns: int) -> None:
        if now_ns - self._awake_at_ns > _STALL_NS:
            if self._awake_at_ns - self._ended_ns > UNREAD_FOR_NS:  # else it is the same stall, going on
                self._began_ns = self._awake_at_ns
            self._ended_ns = now_ns
        self._awake_at_ns = now_ns

    def earliest_sending_ns(self, arrived_at_ns: int, *, is_guarded: bool) -> int:
        """Of a call that has arrived. Where no timer would guard its order, a rarer delay is allowed for."""
        resent_for_ns = 0 if is_guarded else min(self._ended_ns - self._began_ns, _RESENT_FOR_NS)
        may_have_waited = 0 <= arrived_at_ns - self._ended_ns < max(UNREAD_FOR_NS, resent_for_ns)
        return self._began_ns if may_have_waited else arrived_at_ns
