#!/usr/bin/env python3
"""Does what docs/protocol.md describes, with no help from libgcclient."""

import ctypes
import errno
import mmap
import os
import platform
import struct
from concurrent.futures import ThreadPoolExecutor

from wire_client import Client, Op, encode, u32
from wire_harness import PATIENCE_S, case, eventually, main, refused


@case
def first_program_runs_as_printed(s):
    code = "__global__ void k(int *p, int v) { p[threadIdx.x] = v; }"
    with Client(s.path) as c:
        c.send_bytes(encode(1, 1, 1, 0))
        welcome = c.receive()
        assert welcome[:4] == [98, 1, 1, 0] and welcome[5:7] == [1, 0], welcome
        c.send_bytes(encode(5, 2, 1, 0) + encode(6, 3, 2, 0, 16) + encode(7, 4, 3, 0, 0, code))
        assert sorted(c.receive()[:2] for _ in range(3)) == [[100, 4], [101, 2], [102, 3]]
        c.send_bytes(encode(8, 5, 4, 3, "k"))
        assert c.receive()[:3] == [103, 5, [8, 4]]
        c.send_bytes(encode(12, 0, 1, [[64, 4, [1, 1, 1], [4, 1, 1], [[2, 0, 16], b"\x2a\0\0\0"]]]))
        c.send_bytes(encode(14, 6, 1, [[2, 0, 16]]))
        assert c.receive() == [106, 6, 0, 0, u32(42) * 4]
        assert c.receive() == [97, 6]


@case
def frames_may_be_split_empty_wide_or_padded(s):
    for byte in u32(0) + encode(Op.SUBMIT, 0, s.main, [s.step(1)]) + u32(0):
        s.send_bytes(bytes([byte]))
    wide = b"\xdc\x00\x02" + b"\xcf" + struct.pack(">Q", Op.PING) + b"\xd2\x00\x00\x03\x00"
    s.send_bytes(u32(len(wide)) + wide)
    assert s.reply(0x300) == (Op.OK, [])
    s.submit(s.main, [*s.step(2), 0])
    s.call(Op.SYNCED, Op.SYNC, s.main, False, 0)
    s.call(Op.TEXT, Op.INSPECT, b"mem")
    s.assert_words(12)


@case
def unknown_features_are_not_granted(s):
    with Client(s.path) as c:
        assert c.hello(features=1 << 20)[1] == 0
        assert c.call(Op.DEVICE, Op.DEVICE_INFO, 0)[6:8] == [32, 1024]


@case
def large_reads_come_in_parts(s):
    data = os.urandom((5 << 20) + 3)
    buffer = s.buffer(len(data))
    starts = range(0, len(data), 1 << 20)
    s.submit(s.main, *([Op.WRITE, buffer, at, data[at : at + (1 << 20)]] for at in starts))
    views = [buffer, 1, len(data) - 1], [buffer, 9, 0], s.view
    assert s.read(s.main, *views) == [data[1:], b"", bytes(16)]
    assert s.call(Op.USAGE, Op.MEMORY_USAGE, 0)[:2] == [2, len(data) + 16]


@case
def handle_is_free_as_soon_as_it_is_released(s):
    result = s.buffer(16)
    s.submit(s.main, s.step(5), [Op.COPY, [result, 0, 16], s.view])
    s.tell(Op.RELEASE, s.words)
    s.call(Op.BUFFER, Op.BUFFER_CREATE, s.words, 0, 16)
    s.assert_works()
    assert s.read(s.main, [result, 0, 16]) == [u32(5) * 4]
    s.call(Op.BUFFER, Op.BUFFER_CREATE, 1048575, 0, 16)


@case
def replies_overtake_one_that_waits(s):
    flag, gate = s.buffer(12, flags=1), s.kernel(s.basic, "gate")
    event, waiter = s.event(), s.stream(flags=1, queue_depth=2)
    with mmap.mmap(s.descriptors[0], 12) as words:
        s.submit(s.main, s.step(0, kernel=gate, block=[1, 1, 1], args=[[flag, 0, 12]]))
        s.submit(s.main, s.step(1), [Op.RECORD, event])
        s.submit(waiter, [Op.WAIT, event])
        s.submit(waiter, s.step(2))
        s.tell(Op.MARK, waiter, 1)
        held = [s.start(Op.AWAIT, waiter, 1), s.start(Op.CREDIT, waiter)]
        held.append(s.start(Op.EVENT_QUERY, event, True))
        assert s.call(Op.EVENT, Op.EVENT_QUERY, event, False)[0] is False
        s.call(Op.OK, Op.PING)
        assert not s.early, s.early
        words[:4] = u32(1)
        assert [s.reply(serial)[0] for serial in held] == [Op.OK, Op.QUEUE, Op.EVENT]
    s.assert_words(12)


@case
def patches_last_and_scopes_store_numbers(s):
    scope = s.scope(s.main, s.step(1), s.step(2))
    s.assert_words(0)
    s.tell(Op.SCOPE_REPLAY, scope)
    s.tell(Op.SCOPE_REPLAY, scope, [[1, 3, 3, u32(7)]])
    s.tell(Op.SCOPE_REPLAY, scope, [[0, 1, None, [0, 1, 1]]])
    s.assert_words(12177)

    s.tell(Op.RELEASE, s.words)
    s.tell(Op.SCOPE_REPLAY, scope)
    with refused("HANDLE", str(s.words)):
        s.sync(s.main)
    s.buffer(16)
    s.call(Op.BUFFER, Op.BUFFER_CREATE, s.words, 0, 16)
    s.submit(s.main, [Op.FILL, s.view, u32(3)])
    s.tell(Op.SCOPE_REPLAY, scope)
    s.assert_words(37)


@case
def exported_memory_is_never_recycled(s):
    size = 1 << 16
    released = s.buffer(size, flags=1)
    with mmap.mmap(s.descriptors[0], size) as old, Client(s.path) as other:
        s.tell(Op.RELEASE, released)
        s.call(Op.OK, Op.MEMORY_TRIM, 0)
        other.hello()
        stream = other.stream()
        for _ in range(4):
            other.submit(stream, [Op.FILL, [other.buffer(size, flags=1), 0, size], b"\xff"])
        other.sync(stream)
        assert old[:] == bytes(size)


class RingClient(Client):
    """Sends a few small requests through the ring, so it never has to wrap or wait for room."""

    ring = None

    def send_bytes(self, data):
        if self.ring is None:
            return super().send_bytes(data)
        with memoryview(self.ring) as raw, raw.cast("I") as header:
            start = 4096 + header[0]
            raw[start : start + len(data)] = data
            header[0] += len(data)
            # Python has no barrier, so it wakes the daemon whether or not that sleeps.
            return super().send_bytes(u32(0))


@case
def ring_and_fence_page_are_as_described(s):
    with RingClient(s.path) as c:
        assert c.hello(features=1)[1] == 1
        c.ring = mmap.mmap(c.descriptors[0], 0)
        _, _, _, slot, descriptors = c.call(Op.STREAM, Op.STREAM_CREATE, 9, 0)[:5]
        assert descriptors == 1
        page = mmap.mmap(c.descriptors[1], 0, prot=mmap.PROT_READ)

        def ticket_status_taken():
            return struct.unpack_from("=I4xII", page, 64 * slot)

        c.submit(9, [Op.FILL, [c.buffer(4), 0, 4], u32(1)])
        c.tell(Op.MARK, 9, 1)
        eventually(lambda: ticket_status_taken() == (1, 0, 0))
        c.submit(9, [Op.RECORD, 777])
        c.tell(Op.MARK, 9, 2)
        eventually(lambda: ticket_status_taken()[0] == 2)
        assert ticket_status_taken()[1] != 0
        with refused("HANDLE"):
            c.sync(9)
        assert ticket_status_taken() == (2, 0, 1)

        for what, attempt in {
            "write to the fence page": lambda: mmap.mmap(c.descriptors[1], 0),
            "shrink the fence page": lambda: os.ftruncate(c.descriptors[1], 0),
            "shrink the ring": lambda: os.ftruncate(c.descriptors[0], 0),
        }.items():
            try:
                attempt()
            except OSError:
                continue
            raise AssertionError(f"a client can {what}")


@case
def a_waking_mark_ends_a_sleep_on_the_ticket(s):
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_void_p
    futex = {"x86_64": 202}.get(platform.machine(), 98)
    with Client(s.path) as c:
        assert c.hello(features=2)[1] == 0
    with RingClient(s.path) as c, ThreadPoolExecutor() as pool:
        assert c.hello(features=3)[1] == 3
        c.ring = mmap.mmap(c.descriptors[0], 0)
        slot = c.call(Op.STREAM, Op.STREAM_CREATE, 9, 0)[3]
        page = libc.mmap(None, 4096, mmap.PROT_READ, mmap.MAP_SHARED, c.descriptors[1], 0)
        word = ctypes.c_uint32.from_address(page + 64 * slot)
        buffer = c.buffer(4)

        def sleep(value):
            timeout = (ctypes.c_long * 2)(int(PATIENCE_S), 0)
            failed = libc.syscall(futex, ctypes.byref(word), 0, value, timeout)
            return ctypes.get_errno() if failed else 0

        # A sleep that begins after the mark has been reached shows nothing, so it is tried again.
        def is_woken(with_work):
            ticket = word.value + 1
            asleep = pool.submit(sleep, ticket - 1)
            c.call(Op.OK, Op.PING)
            if with_work:
                c.submit(9, [Op.FILL, [buffer, 0, 4], u32(1)])
            c.tell(Op.MARK, 9, ticket, True)
            assert asleep.result() in (0, errno.EAGAIN) and word.value == ticket
            return asleep.result() == 0

        eventually(lambda: is_woken(with_work=False))
        eventually(lambda: is_woken(with_work=True))


if __name__ == "__main__":
    main()
