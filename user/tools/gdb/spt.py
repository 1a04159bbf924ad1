# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Runs inside gdb, and makes up for the registers and memory that a trace lacks.

launch.c defines GDB_SOCKET and SCRIPT_SOCKET, and server.c answers the requests.
"""
import collections
import os
import re

import gdb
import gdb.unwinder
from gdb.FrameDecorator import FrameDecorator

# See struct stop_frame.
TracedFrame = collections.namedtuple(
    "TracedFrame", "pc call entry depth was_interrupted is_inferred next"
)
FrameId = collections.namedtuple("FrameId", "sp pc special")

configuration = gdb.execute("show configuration", to_string=True)


def quietly(command):
    return gdb.execute(command, to_string=True)


def silently(command):
    """Like quietly(), but also hides the location at which the command stops."""
    quietly("with suppress-cli-notifications on -- " + command)


def load(command):
    """Runs a command that loads symbols.

    Its output is shown if debuginfod may be used, since gdb would otherwise answer its own question
    about that with "no", and hide the downloads.
    """
    may_download = os.getenv("DEBUGINFOD_URLS") and "--with-debuginfod" in configuration
    gdb.execute("with suppress-cli-notifications on -- " + command, to_string=not may_download)


def quoted(path):
    return re.sub(r"(\W)", r"\\\1", path)


def is_connected():
    return isinstance(gdb.selected_inferior().connection, gdb.RemoteTargetConnection)


def ask(request):
    """Sends spt a request on a separate socket, as using gdb's would flush its frame cache."""
    os.write(SCRIPT_SOCKET, b"$qspt.%s#00" % request.encode())
    reply = b""
    while reply[-3:-2] != b"#":
        more = os.read(SCRIPT_SOCKET, 1 << 16)
        if not more:
            raise gdb.GdbError("spt has exited.")
        reply += more
    return reply[reply.index(b"$") + 1 : -3].decode()


def id_of(thread):
    return thread.ptid[1] or thread.ptid[2]


class Unwinder(gdb.unwinder.Unwinder):
    """Gives gdb the call stack that spt has rebuilt from the trace.

    There is no stack pointer, so every frame is "at 0", as in gdb's own "record btrace", and is
    identified by its function and depth. A caller gets a program counter, and no other register.
    """

    def __init__(self):
        super().__init__("spt")
        self.frames = []
        self.is_whole = False
        # By gdb's level, which also counts inlined functions.
        self.index_at = {}

    def frame(self, index):
        while index >= len(self.frames) and not self.is_whole:
            start = self.frames[-1].next if self.frames else 0
            reply = ask("frames:%x,%x" % (id_of(gdb.selected_thread()), start))
            more = [[int(n, 16) for n in text.split(",")] for text in reply.split(";")[1:]]
            self.frames += map(TracedFrame._make, more)
            self.is_whole = not more
        return self.frames[index] if index < len(self.frames) else None

    def __call__(self, pending):
        if not is_connected():
            return None
        pc, sp = session.pc_register, session.sp_register
        # Start afresh at the innermost frame. Only there is sp "unavailable", and not "not saved".
        if not pending.read_register(sp).is_optimized_out:
            self.frames, self.is_whole, self.index_at = [], False, {}
        index = self.index_at.setdefault(pending.level(), len(self.index_at))
        # gdb ends a backtrace at a frame that has the same ID as the one before, and drops that.
        frame = self.frame(index) or (self.frames[-1] if self.frames else None)
        caller = self.frame(index + 1)
        word = pending.read_register(pc).type

        def value(number):
            return gdb.Value(number.to_bytes(8, "little"), word)

        entry, depth = (frame.entry, frame.depth) if frame else (0, 0)
        info = pending.create_unwind_info(FrameId(value(0), value(entry), value(depth)))
        info.add_saved_register(pc, value(caller.pc if caller else 0))
        return info

    def traced(self, frame):
        """Returns the TracedFrames of a gdb frame that is not inlined, and of its caller."""
        frame.unwind_stop_reason()
        index = self.index_at[frame.level()]
        return self.frame(index), self.frame(index + 1)


unwinder = Unwinder()


def real_frame(frame):
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    return frame


class ShownFrame(FrameDecorator):
    """A backtrace line as gdb would print it, with the marks <interrupted> and <inferred> added."""

    def __init__(self, base):
        super().__init__(base)
        self.frame = base.inferior_frame()
        self.traced = unwinder.traced(real_frame(self.frame))[0]
        self.place = None
        # gdb looks up a caller's line at pc - 1, which is wrong for an interrupted frame.
        if self.traced and self.traced.was_interrupted and self.is_innermost():
            self.place = gdb.find_pc_line(self.frame.pc())

    def is_innermost(self):
        newer = self.frame.newer()
        return not newer or newer.type() != gdb.INLINE_FRAME

    def address(self):
        at_line = not self.frame.newer() and self.frame.find_sal().pc in (0, self.frame.pc())
        at_line = at_line and self.frame.find_sal().symtab
        return super().address() if self.is_innermost() and not at_line else None

    def function(self):
        name = self.frame.name() or "??"
        if self.place and self.frame.type() != gdb.INLINE_FRAME:
            found = re.search("<(.*?)(\\+[0-9]+)?>$", gdb.format_address(self.frame.pc()))
            name = found.group(1) if found and self.traced.entry == self.traced.pc else name
        if self.place:
            return "<interrupted> " + name
        return "<inferred> " + name if self.traced and self.traced.is_inferred else name

    def line(self):
        return (self.place and self.place.line) or super().line() or None

    def filename(self):
        if self.place and self.place.symtab:
            return self.place.symtab.filename
        # For code without a file, such as "[kernel]", hide the path of the temporary one.
        name = super().filename()
        return os.path.basename(name) if name and name.endswith("]") else name


class Backtrace:
    """A frame filter. Having one also stops gdb's warning about the outermost frame."""

    name = "spt"
    priority = 1000
    enabled = True

    def filter(self, frames):
        return map(ShownFrame, frames) if is_connected() else frames


class StackAddress:
    """Prints a pointer to a local variable as unavailable: gdb derives it from a frame at 0."""

    def to_string(self):
        return "<unavailable>"

    @staticmethod
    def find(value):
        kind = value.type.strip_typedefs()
        if kind.code != gdb.TYPE_CODE_PTR or value.address is not None:
            return None
        try:
            number, limit = int(value), 1 << 8 * kind.sizeof
        except gdb.error:
            return None
        return StackAddress() if 0 < number < 4096 or number >= limit - (8 << 20) else None


class Session:
    """While the program is stopped, gdb is kept in a tracepoint's frame (see "tfind").

    Only in such a frame does gdb show unreadable memory as <unavailable>. But it refuses to run
    from there, so each command that runs the program has a hook that leaves the frame.
    """

    RUNNING = ("continue", "step", "next", "stepi", "nexti", "until", "advance")

    def __init__(self):
        self.in_trace_frame = False
        self.has_new_files = True
        self.pc_register = self.sp_register = None
        # Lists of libraries and trace frames both need XML, which conda-forge's build lacks.
        self.reads_xml = "--with-expat" in configuration
        self.libraries = {}
        # Without XML this script loads the libraries, so gdb must stop when they change.
        quietly("set stop-on-solib-events %d" % (not self.reads_xml))
        # A front end's -exec-continue runs no hook.
        with open("/proc/self/cmdline", "rb") as arguments:
            has_front_end = re.search(b"\0--?i[a-z]*[=\0]mi", arguments.read())
        self.uses_trace_frame = self.reads_xml and not has_front_end
        if not self.uses_trace_frame:
            quietly("set print frame-arguments none")

    def set_trace_frame(self, wanted):
        if self.in_trace_frame == wanted or not self.uses_trace_frame or not is_connected():
            return
        level = gdb.selected_frame().level()
        quietly("tfind 0" if wanted else "tfind none")
        self.in_trace_frame = wanted
        frame = gdb.newest_frame()
        while frame.level() < level and frame.older():
            frame = frame.older()
        frame.select()

    def name_long_jumps(self):
        """Tells spt of gdb's internal breakpoints for long jumps and exceptions."""
        listing = quietly("maintenance info breakpoints")
        own = re.findall("(?:longjmp|exception) master .*? 0x([0-9a-f]+)", listing)
        users = {place.address for point in gdb.breakpoints() for place in point.locations}
        ask("long-jumps:" + ",".join(text for text in own if int(text, 16) not in users))

    def before_running(self, command):
        if not is_connected():
            return
        if self.has_new_files:
            self.has_new_files = False
            self.name_long_jumps()
        ask("running:%x,%d" % (id_of(gdb.selected_thread()), command in ("step", "next")))
        self.set_trace_frame(False)

    def stopped(self):
        if is_connected() and (ask("files") == "changed" or not self.reads_xml):
            self.load_libraries()
        self.set_trace_frame(True)

    def note_change(self, _):
        self.has_new_files = True

    def load_libraries(self):
        if self.reads_xml:
            load("sharedlibrary")
            return
        wanted = {tuple(entry.split(",")) for entry in ask("libraries").split(";") if entry}
        for entry in self.libraries.keys() - wanted:
            quietly("with confirm off -- remove-symbol-file " + quoted(self.libraries.pop(entry)))
        for entry in sorted(wanted - self.libraries.keys()):
            path, bias, text = entry
            place = "0x" + text if text != "0" else "-o 0x" + bias
            before = gdb.objfiles()
            path = quoted(bytes.fromhex(path).decode())
            quietly("with confirm off -- add-symbol-file %s %s" % (path, place))
            added = [file for file in gdb.objfiles() if file not in before and not file.owner]
            self.libraries[entry] = added[0].filename

    def connect(self):
        architecture, pc, sp = ask("target").split(",")
        if architecture not in gdb.architecture_names():
            gdb.execute("quit 1")
        # An unwinder may not ask for "pc" and "sp" by those names.
        self.pc_register, self.sp_register = int(pc), int(sp)
        quietly("set architecture " + architecture)
        load('target remote | exec "$SPT_GDB_RELAY" gdb --relay %d' % GDB_SOCKET)
        self.load_libraries()

    def disconnect(self, _=None):
        if is_connected():
            self.set_trace_frame(False)
            quietly("disconnect")

    def command(self, name, words=""):
        if not is_connected():
            raise gdb.GdbError("The trace has been closed; run 'spt gdb' again.")
        request = "%s %d %s" % (name, id_of(gdb.selected_thread()), words)
        outcome, thread, text = ask("command:" + request.encode().hex()).split(";")
        text = bytes.fromhex(text).decode(errors="replace")
        if outcome == "failed":
            raise gdb.GdbError(text)
        gdb.write(text)
        if outcome == "switched":
            self.disconnect()
            quietly("with confirm off -- file")
            self.libraries = {}
            self.connect()
        if outcome != "said":
            self.arrive(int(thread, 16))

    def arrive(self, wanted):
        self.set_trace_frame(False)
        gdb.execute("maintenance flush register-cache")
        quietly("maintenance flush dcache")
        threads = gdb.selected_inferior().threads()
        next(thread for thread in threads if id_of(thread) == wanted).switch()
        self.stopped()
        gdb.execute("frame")


session = Session()


class Finish(gdb.Command):
    """Execute until the selected stack frame returns, or in reverse, until it is called.
Usage: finish
A trace does not hold the value that is returned."""

    # gdb's own "finish" would always show that value as 0.
    def __init__(self):
        super().__init__("finish", gdb.COMMAND_RUNNING)

    def invoke(self, arguments, from_tty):
        if arguments:
            raise gdb.GdbError('The "finish" command does not take any arguments.')
        frame = gdb.selected_frame()
        if not frame.older():
            raise gdb.GdbError('"finish" not meaningful in the outermost frame.')
        # "reverse-finish" changes the direction, but not the parameter.
        backwards = "Reverse" in quietly("show exec-direction")
        if from_tty:
            gdb.write("Run back to call of " if backwards else "Run till exit from ")
            gdb.write(quietly("frame").split("\n")[0] + "\n")
        if frame.type() == gdb.INLINE_FRAME:
            self.leave_inlined(frame, backwards)
        else:
            self.run_to(frame.older(), backwards, gdb.execute)

    @staticmethod
    def run_to(frame, backwards, run):
        """Runs until the frame is innermost again, using "until", which stops only in it."""
        traced = unwinder.traced(real_frame(frame))[0]
        if backwards and not traced.call:
            # A handler was not called, so go back to its entry, and then one instruction more.
            frame.newer().select()
            entry = unwinder.traced(frame.newer())[0].entry
            if gdb.newest_frame().pc() != entry:
                silently("until *%d" % entry)
            run("stepi")
            return
        frame.select()
        run("until *%d" % (traced.call if backwards else traced.pc))

    def leave_inlined(self, frame, backwards):
        """Steps until no frame of this copy of the function is left."""
        block, host = frame.block(), real_frame(frame)
        while not block.function:
            block = block.superblock
        depth = unwinder.traced(host)[0].depth
        innermost = frame
        while innermost.newer() and innermost.newer().type() == gdb.INLINE_FRAME:
            innermost = innermost.newer()
        if innermost.newer():
            self.run_to(innermost, backwards, silently)

        def is_inside():
            now = unwinder.traced(real_frame(gdb.newest_frame()))[0]
            inner = gdb.block_for_pc(now.pc) if now.depth == depth else None
            while inner and (inner.start, inner.end, str(inner.function)) != wanted:
                inner = inner.superblock
            return inner

        wanted, last = (block.start, block.end, str(block.function)), None
        while is_inside() and last != ask_when():
            last = ask_when()
            silently("nexti")
        gdb.execute("frame")


def ask_when():
    return ask("command:" + ("when %d" % id_of(gdb.selected_thread())).encode().hex())


class Prefix(gdb.Command):
    """Move about in the trace."""

    def __init__(self):
        super().__init__("replay", gdb.COMMAND_RUNNING, prefix=True)

    def invoke(self, arguments, from_tty):
        if arguments:
            raise gdb.GdbError('Undefined replay command: "%s".  Try "help replay".' % arguments)
        gdb.execute("help replay")


class Command(gdb.Command):
    def __init__(self, name, text):
        self.__doc__ = text
        self.name = name
        super().__init__("replay " + name, gdb.COMMAND_RUNNING)

    def invoke(self, arguments, from_tty):
        self.dont_repeat()
        session.command(self.name, arguments)


COMMANDS = {
    "when": "Show the time at which the selected thread stands.",
    "seek": "Go to a time.\nUsage: replay seek TIME [THREAD]\n"
    "TIME is as spt shows it, or such as 12ms. THREAD is such as gzip-4242, or 4242.",
    "call": "Go to a call, as 'spt explain' numbers them.\nUsage: replay call FUNCTION NUMBER",
    "start": "Go to the program's first instruction.",
    "end": "Go to the crash, or to the program's end.",
    "process": "List the programs in the trace, or go to the end of one.\nUsage: replay process [ID]",
}

SETTINGS = (
    # For GNU/Linux, gdb would read the loader's data, and step RISC-V by reading registers.
    "set osabi none",
    "set sysroot",
    "set may-call-functions off",
    "set print entry-values no",
    "set print thread-events off",
    # Searching a long trace takes time, which gdb must not treat as a failure.
    "set remotetimeout 1000000",
    "handle all nopass",
)


def define_hook(name, call):
    gdb.execute("define hook-%s\npython gdb.spt_session.%s\nend" % (name, call))


def start():
    # spt exits when this socket closes, so processes from gdb's "shell" must not inherit it.
    os.set_inheritable(SCRIPT_SOCKET, False)
    for setting in SETTINGS:
        quietly(setting)
    gdb.unwinder.register_unwinder(None, unwinder)
    gdb.frame_filters[Backtrace.name] = Backtrace()
    gdb.pretty_printers.append(StackAddress.find)
    Finish()
    Prefix()
    for name, text in COMMANDS.items():
        Command(name, text)
    gdb.spt_session = session
    for name in Session.RUNNING:
        define_hook(name, "before_running('%s')" % name)
    define_hook("stop", "stopped()")
    define_hook("quit", "disconnect()")
    for event in ("new_objfile", "breakpoint_created", "breakpoint_deleted"):
        getattr(gdb.events, event).connect(session.note_change)
    # A command that fails may have left the trace frame without running the stop hook.
    gdb.events.before_prompt.connect(lambda: session.set_trace_frame(True))
    gdb.events.gdb_exiting.connect(session.disconnect)
    session.connect()
    session.command("greet")


start()
