# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Writes down where gdb goes in walk.c, the same way live and in a trace."""
import gdb


def backtrace():
    """Without the frames that a live gdb infers for tail calls."""
    frame, places = gdb.newest_frame(), []
    while frame:
        if frame.type() != gdb.TAILCALL_FRAME:
            places.append("%s:%d" % (frame.name(), frame.find_sal().line))
        frame = frame.older()
    return " ".join(places)


def go(command):
    gdb.execute(command, to_string=True)
    print("route: %s: %s" % (command, backtrace()))


def repeat(commands, until):
    """Repeats the commands in turn, until the backtrace begins with that text."""
    for _ in range(500):
        for command in commands:
            go(command)
            if backtrace().startswith(until):
                return
    raise gdb.GdbError("never came to " + until)


def forwards(restart):
    """restart() leaves gdb at a breakpoint in main()."""
    for commands in (["step"], ["step", "step", "next"]):
        restart()
        repeat(commands, "main:56")
    restart()
    gdb.execute("break last")
    repeat(["next"], "last:")
    restart()
    gdb.execute("tbreak factorial")
    for command in ("continue", "step", "step", "step", "step", "up", "finish"):
        go(command)
    gdb.execute("tbreak square")
    for command in ("continue", "step", "finish", "finish", "next", "continue"):
        go(command)


def backwards(restart):
    """restart() leaves gdb in last(), with a record of how it came there."""
    for commands in (["reverse-step"], ["reverse-step", "reverse-step", "reverse-next"]):
        restart()
        repeat(commands, "main:51")
    restart()
    go("reverse-finish")
    repeat(["reverse-next"], "main:51")
    restart()
    gdb.execute("tbreak factorial")
    for command in ("reverse-continue", "reverse-finish", "reverse-stepi", "reverse-finish"):
        go(command)
    gdb.execute("tbreak library.c:9")
    for command in ("reverse-continue", "reverse-finish", "reverse-nexti"):
        go(command)
