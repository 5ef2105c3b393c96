"""Trials from a terminal. Keys come from standard input, so they work under Wayland and over SSH."""

import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from endorsi.console.session import OperatorSession
from endorsi.errors import Refusal
from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.trials import FAILURE_CAUSES
from endorsi.runtime.session import RigSession
from endorsi_core import Reason

LABEL_KEYS: dict[str, Outcome] = {"s": "S", "f": "F", "e": "E", " ": "E"}
CAUSE_KEYS = dict(zip("123456789", FAILURE_CAUSES, strict=False))
ENTER = "\n\r"
ESCAPE = "\x1b"
POLL_S = 0.05
QUIET_S = 0.7
WORD_GAP_S = 0.3  # letters of one word follow each other faster than this
ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP)


class Keyboard:
    """Standard input, unbuffered. End of input or a signal stops the motors and sets `ended`."""

    def __init__(self, cart: RigSession) -> None:
        self._cart = cart
        self.ended = False

    def end(self, *_: object) -> None:
        self._cart.stop(Reason.INTERRUPTED)
        self.ended = True

    def read(self, timeout_s: float = POLL_S) -> str:
        """What has been typed, in lower case. Each call tells the loop that the controls are alive."""
        typed = b""
        if select.select([sys.stdin], [], [], timeout_s)[0]:
            with suppress(OSError):
                typed = os.read(sys.stdin.fileno(), 4096)
            if not typed or b"\x04" in typed:
                self.end()
        self._cart.heartbeat()
        # Function and cursor keys send Esc and then letters, which must never be taken for labels.
        return ESCAPE if ESCAPE.encode() in typed else typed.decode("ascii", "replace").lower()


@contextmanager
def ending_on_signals(end: Callable[..., None]) -> Iterator[None]:
    """Call `end` for any signal that would end or suspend the program."""
    with ExitStack() as restore:
        for number in ENDING_SIGNALS:
            restore.callback(signal.signal, number, signal.signal(number, end))
        yield


@contextmanager
def open_keyboard(cart: RigSession) -> Iterator[Keyboard]:
    keyboard = Keyboard(cart)
    with ending_on_signals(keyboard.end), ExitStack() as restore:
        if sys.stdin.isatty():
            restore.callback(_set_mode, termios.tcgetattr(sys.stdin))
            tty.setcbreak(sys.stdin)
        yield keyboard


def _set_mode(mode: list[Any]) -> None:
    with suppress(termios.error):  # the terminal may be gone
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, mode)


def run_in_terminal(session: OperatorSession) -> None:
    """Until the attempts are used, or the operator leaves."""
    with session, open_keyboard(session.cart) as keyboard:
        terminal = Terminal(session, keyboard)
        while terminal.await_arming():
            terminal.await_label()
    session.check_labelled()


class Terminal:
    """Puts a session's phases into lines, and keys into its requests."""

    def __init__(self, session: OperatorSession, keyboard: Keyboard) -> None:
        self._session, self._keyboard = session, keyboard
        self._typing = False  # from a key that is no command until the end of its line

    def await_arming(self) -> bool:
        """Prompt until an attempt is armed or the operator leaves. Says whether one was armed."""
        session = self._session
        said = ""  # the prompt that stands, which is said again after each command
        news = ""
        while not self._keyboard.ended:
            if (phase := session.phase) == "blocked":
                raise Refusal(session.notice)
            if phase == "done":
                _say("No authorised attempt is left.")
                return False
            if phase != "loading" and (prompt := self._prompt()) != said:
                self._discard_keys(0)  # an Enter typed before the prompt must not arm
                _say(news + prompt)
                said, news = prompt, ""
            command = self._command()
            if command == "q":
                return False
            if command == "arm" and self._arm():
                return True
            if command == "n":
                self._finish(session.reset())
                news = "" if session.question else "neutral: travel counts from here.\n"
            if command:
                said = ""
        return False

    def await_label(self) -> None:
        session, said = self._session, ""
        while not self._keyboard.ended:
            typed = self._keyboard.read()
            if key := next((key for key in typed if key in LABEL_KEYS | CAUSE_KEYS), None):
                outcome = LABEL_KEYS.get(key, "F")
                self._finish(session.mark(outcome, CAUSE_KEYS.get(key, "")))
                _say(f"trial {session.last_trial}: {outcome}")
                self._note_text(typed.partition(key)[2])
                # An Enter that follows a label out of habit must not arm the next attempt.
                self._discard_keys(QUIET_S if session.due else 0)
                return
            if typed == ESCAPE:
                session.stop(Reason.EMERGENCY)
            stopped, notice = session.phase == "stopped", session.notice
            line = f"stopped: {notice} Label the trial: s, f or e." if stopped else notice
            if line not in ("", said) and not self._keyboard.ended:
                _say(line)
                said = line

    def _prompt(self) -> str:
        session = self._session
        if question := session.question:
            return f"{question} If you have brought it back by hand, press n again."
        if session.phase != "ready":
            return "The scope's pose is not known. Bring it straight and to its start, then press n. q: quit"
        left = "" if session.progress.left is None else f", {session.progress.left} left"
        attempt = f"{session.progress.card.title} on {session.cart.rig.name}{left}"
        return f"ready: {attempt}. Enter: arm, n: the scope is at its neutral pose, q: quit"

    def _command(self) -> str:
        """`arm`, `n` or `q` for a key that stands alone, `text` for any other line, and empty until then."""
        typed = self._keyboard.read()
        if typed == "n":
            typed += self._keyboard.read(WORD_GAP_S)
        if not typed or typed == ESCAPE or self._keyboard.ended:
            return ""
        if not self._typing and (key := typed.rstrip(ENTER)) in ("", "n", "q"):
            return key or "arm"
        self._note_text(typed)
        self._finish(self._session.take_back_reset())
        if self._typing:
            return ""
        _say("not armed: that Enter ended a line of text.")
        return "text"

    def _note_text(self, typed: str) -> None:
        if typed and typed != ESCAPE:
            self._typing = typed[-1] not in ENTER

    def _discard_keys(self, quiet_s: float) -> None:
        while not self._keyboard.ended and (typed := self._keyboard.read(quiet_s)):
            self._note_text(typed)

    def _arm(self) -> bool:
        session = self._session
        try:
            self._finish(session.arm())
        except Refusal as refusal:
            _say(f"not armed: {refusal}")
        if trial_id := session.cart.status().trial_id:
            causes = ", ".join(f"{key}: {cause}" for key, cause in CAUSE_KEYS.items())
            _say(f"armed: trial {trial_id}. s: success, f: failure ({causes}), e or space: emergency stop")
        return bool(trial_id)

    def _finish(self, job: Future[None]) -> None:
        while not wait([job], POLL_S).done:
            self._session.cart.heartbeat()
        job.result()


def _say(text: str) -> None:
    print(text, flush=True)
