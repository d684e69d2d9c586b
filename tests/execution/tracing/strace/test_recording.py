"""Logs that are hard to get from strace on demand: races, damage and nonsense."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from eb_daemon.execution.tracing.strace.calls import CALLS
from eb_daemon.execution.tracing.strace.recording import Recording

START = b'1 execve("/no/tool", 0x1, 0x2) = 0\n'
END = b"1 +++ exited with 0 +++\n"
RACE = b"""\
1 clone(child_stack=NULL, flags=SIGCHLD) = 2
2 chdir("/no/two") = 0
1 vfork( <unfinished ...>
2 vfork( <unfinished ...>
3 access("f", R_OK) = 0
4 access("g", R_OK <unfinished ...>
1 <... vfork resumed>) = 4
4 <... access resumed>) = -1 ENOENT (No such file or directory)
2 <... vfork resumed>) = 3
"""


def record(*chunks):
    recording = Recording("/no/root", "/no/scratch", 0)
    for chunk in chunks:
        recording.feed(chunk)
    return recording


@settings(derandomize=True, deadline=None)
@given(st.integers(0, len(RACE)))
def test_a_child_that_speaks_before_its_birth_is_logged_gets_its_own_parents_folder(cut):
    trace = record(START, RACE[:cut], RACE[cut:], END).finish(agent=False)
    found = {access.path: access.found for access in trace.accesses}
    assert (found["/no/two/f"], found["/no/root/g"]) == (True, False)
    assert trace.inexact_because == []


def test_a_relative_path_of_an_unknown_process_makes_the_run_inexact():
    trace = record(START, b'9 access("f", R_OK) = 0\n', END).finish(agent=False)
    assert trace.inexact_because == ["the working directory of a process was not known"]


def test_a_path_that_strace_could_not_read_makes_the_run_inexact_unless_nobody_could():
    call = b"1 openat(AT_FDCWD, 0x7f00, O_RDONLY) = %b\n"
    for result, exact in ((b"3", False), (b"-1 ENOENT", False), (b"-1 EFAULT", True)):
        assert exact != bool(record(START, call % result, END).finish(agent=False).inexact_because)
    assert record(START, b"1 getdents64(3, 0x1, 9) = 0\n", END).finish(agent=False).inexact_because


def test_a_log_that_stops_early_or_is_damaged_makes_the_run_inexact():
    for chunks in ([START], [START, b"nonsense\n", END], [START, b"x" * 100_000, b"\n", END]):
        assert record(*chunks).finish(agent=False).inexact_because == ["strace's log was cut short"]


def test_a_write_counts_from_the_moment_its_call_begins():
    recording = record(START, b'1 openat(AT_FDCWD</no/root>, "f", O_WRONLY|O_TRUNC')
    assert recording.writes_so_far() == {"/no/root/f"}


def test_only_a_ring_that_serves_epoll_leaves_a_run_exact():
    epoll = b"1 epoll_create1(EPOLL_CLOEXEC) = 3<anon_inode:[eventpoll]>\n"
    ring = b"1 io_uring_setup(256, {flags=0, features=IORING_FEAT_SQPOLL_NONFIXED}) = 4\n"
    polling = ring.replace(b"flags=0", b"flags=IORING_SETUP_SQPOLL")
    assert record(START, epoll, polling, END).finish(agent=False).inexact_because
    assert not record(START, epoll, ring, END).finish(agent=False).inexact_because
    assert record(START, ring, END).finish(agent=False).inexact_because
    for path, is_exact in ((b"/proc/version_signature", True), (b"/no/other", False)):
        between = b'1 openat(AT_FDCWD</no>, "%b", O_RDONLY) = -1 ENOENT\n' % path
        trace = record(START, epoll, between, ring, END).finish(agent=False)
        assert (not trace.inexact_because) == is_exact


PIECES = [
    *(b'"', b'"/no/a"', b'"a/../b"', b'""', b'"\\0\\377\\777"', b"\\", b", ", b"NULL", b"<", b">"),
    *(b"AT_FDCWD</no>", b"3</no/a>", b"3<socket:[1]>", b"O_RDWR|O_CREAT", b"O_TRUNC", b"CLONE_FS"),
    *(b'sun_path="\\377"', b"st_mode=S_IFMT|0", b" <unfinished ...>", b" <pid changed to 1 ...>"),
]
LINES = st.builds(
    lambda pid, form, name, pieces, end: (
        b"%d %b%b%b\n" % (pid, form % name, b", ".join(pieces), end)
    ),
    st.integers(1, 3),
    st.sampled_from([b"%b(", b"%b(", b"<... %b resumed>", b"+++ %b"]),
    st.sampled_from([name.encode() for name in CALLS]),
    st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=5),
    st.sampled_from([b"", b") = 0", b") = 2", b") = 3</no/a>", b") = -1 ENOENT", b") = ?"]),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(LINES | st.binary(), max_size=12), st.booleans())
def test_any_bytes_give_a_trace(chunks, agent):
    recording = record(*chunks)
    recording.writes_so_far()
    trace = recording.finish(agent=agent)
    assert all(access.path.startswith("/") and "\0" not in access.path for access in trace.accesses)
    msgspec.json.encode(trace.inexact_because)


def test_long_runs_of_any_piece_do_not_stall_the_parser():
    for piece in PIECES:
        for name in (b"openat", b"connect", b"rename"):
            line = b"1 %b(%b) = 0\n" % (name, piece * (60_000 // len(piece)))
            assert record(START, line, END).ended
