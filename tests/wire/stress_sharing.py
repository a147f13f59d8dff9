#!/usr/bin/env python3
"""One client asks for a great deal at once: the daemon stays in bounds, and others get turns."""

import contextlib
import os
import select
import signal
from pathlib import Path

from stress_daemon import daemon, gate, run, words_in
from wire_client import Client, Op, encode, u32
from wire_harness import ROOT, Session, eventually

MIB = 1 << 20


def start_all(c, requests):
    """Sends the requests in one piece, and returns their serials."""
    numbered = {next(c.serials): request for request in requests}
    c.send_bytes(b"".join(encode(r[0], serial, *r[1:]) for serial, r in numbered.items()))
    return list(numbered)


def row_of(rows, client_id):
    return next(row for row in rows["clients"] if row["id"] == client_id)


def buffers_asked_for_together_share_slabs():
    with daemon() as d, Client(d.path) as c:
        c.hello()
        for serial in start_all(c, [(Op.BUFFER_CREATE, 1 + i, 0, 65536) for i in range(320)]):
            c.reply(serial)
        _, in_use, _, reserved, *_ = c.call(Op.USAGE, Op.MEMORY_USAGE, 0)
        assert in_use == 20 * MIB and reserved < 2 * in_use, f"{reserved} bytes are reserved"


def graphs_are_built_a_few_at_a_time():
    with daemon() as d, Session(d.path) as s:
        runs = 200
        scope = s.scope(s.main, *[[Op.FILL, s.view, u32(0)], s.step(4), s.step(2)] * runs)

        def graphs_in_a_replay():
            before = s.inspect("devices")["devices"][0]["graph_launches"]
            s.tell(Op.SCOPE_REPLAY, scope, [])
            s.assert_words(42)
            s.call(Op.OK, Op.MEMORY_TRIM, 0)  # It follows the builds that have been asked for.
            return s.inspect("devices")["devices"][0]["graph_launches"] - before

        assert graphs_in_a_replay() + graphs_in_a_replay() < runs / 2
        eventually(lambda: graphs_in_a_replay() == runs)


def replays_of_a_long_scope_leave_others_a_turn():
    with daemon() as d, Client(d.path) as c, Client(d.path) as other:
        client_id, count = c.hello()[2], 5000
        other.hello()
        scope = c.scope(c.stream(), *[[Op.TIMESTAMPS, False]] * 65536)
        c.call(Op.OK, Op.PING)
        c.send_bytes(encode(Op.SCOPE_REPLAY, 0, scope) * count)
        assert eventually(lambda: row_of(other.inspect("clients"), client_id)["replays"]) < count


def unread_replies_are_not_piled_up():
    with daemon() as d, Client(d.path) as c, Client(d.path) as other:
        c.hello()
        other.hello()
        for _ in range(200):
            c.stream()
        serials = start_all(c, [(Op.INSPECT, "streams")] * 300)
        assert select.select([c.socket], [], [], 20)[0]
        other.stream(queue_depth=77)
        texts = [c.reply(serial)[1][0] for serial in serials]
        assert sum(len(text) for text in texts if '"queue_depth":77' not in text) < 8 * MIB


def slow_loads(count, links):
    """Each keeps a compiler busy for about a second for every 25 links."""
    slow = (ROOT / "tests/kernels/slow.cu").read_text()
    chains = "".join(f"static_assert(Chain<{n}>::value != 0);" for n in range(25, links, 25))
    defines = [[f"VALUE={i}"] for i in range(count)]
    return [(Op.MODULE_LOAD, 1 + i, 0, 0, slow + chains, "", [], defines[i]) for i in range(count)]


def abandoned_compiles_make_way():
    with daemon() as d, Client(d.path) as other:
        other.hello()
        with Client(d.path) as c:
            c.hello()
            start_all(c, slow_loads(16, 2500))
            c.call(Op.OK, Op.PING)
            serial = other.start(Op.MODULE_LOAD, 1, 0, 0, "__global__ void k() {}")
            other.call(Op.OK, Op.PING)
        assert other.reply(serial)[0] == Op.TEXT


def live_processes():
    """The id, the parent and the group of each."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            state, parent, group, *_ = path.read_text(errors="replace").rsplit(")", 1)[1].split()
            if state != "Z":
                yield int(path.parent.name), int(parent), int(group)


def assert_compile_ends_with(victim):
    with daemon() as d, Client(d.path) as c:
        c.hello()
        start_all(c, slow_loads(1, 2500))
        (device,) = c.inspect("devices")["devices"]
        workers = set(device["worker_pids"])

        def leading_children():
            """A child that has only just been forked is still in the front's group."""
            return {own for own, p, group in live_processes() if p == d.pid and group == own}

        (compiler,) = eventually(lambda: leading_children() - workers)

        def group_size():
            return sum(group == compiler for _, _, group in live_processes())

        eventually(lambda: group_size() >= (2 if device["backend"] == "cpu" else 1))
        if victim == "front":
            d.kill()
        else:
            os.kill(compiler, signal.SIGKILL)
        eventually(lambda: group_size() == 0)


def a_compile_ends_with_its_compiler():
    assert_compile_ends_with("compiler")


def a_compile_ends_with_the_front():
    assert_compile_ends_with("front")


def a_compile_does_not_wait_for_all_of_anothers():
    with daemon() as d, Client(d.path) as c, Client(d.path) as other:
        c.hello()
        other.hello()
        count = 200
        code = [f"__global__ void k{i}() {{}}" for i in range(count)]
        start_all(c, [(Op.MODULE_LOAD, 1 + i, 0, 0, code[i]) for i in range(count)])
        c.call(Op.OK, Op.PING)
        other.module("__global__ void k() {}")
        assert sum(item["bytes"] > 0 for item in other.inspect("cache")["items"]) < count / 2


def default_stream_can_be_replaced_while_it_is_busy():
    with daemon() as d, Session(d.path) as s:
        first = s.stream(4)
        open_gate = gate(s, first)
        s.tell(Op.RELEASE, first)
        serial = s.start(Op.STREAM_CREATE, first, 0, 4)
        s.call(Op.OK, Op.PING)
        open_gate()
        assert s.reply(serial)[0] == Op.STREAM


def more_busy_streams_than_lanes():
    with daemon() as d, Session(d.path) as s:
        views = {s.stream(1): [s.buffer(16), 0, 16] for _ in range(300)}
        event = s.event()
        open_gate = gate(s, s.main)
        s.submit(s.main, [Op.RECORD, event])
        for stream, view in views.items():
            count = s.step(0, args=[view, u32(4), u32(1), u32(1)])
            s.submit(stream, [Op.WAIT, event], [Op.WRITE, view[0], 0, bytes(16)], *[count] * 150)
        s.call(Op.OK, Op.PING)
        open_gate()
        for stream, view in views.items():
            assert words_in(s.read(stream, view)[0]) == {150}


def hundreds_of_clients():
    with daemon() as d:
        with Session(d.path) as s:
            s.assert_works()
            before = d.descriptors()
        with contextlib.ExitStack() as stack:
            sessions = [stack.enter_context(Session(d.path)) for _ in range(200)]
            for i, s in enumerate(sessions):
                s.submit(s.main, s.step(i), s.step(1))
            for i, s in enumerate(sessions):
                s.assert_words(10 * i + 1)
                s.submit(s.main, *[s.step(1)] * 200)
        eventually(lambda: d.descriptors() <= before)


if __name__ == "__main__":
    run(
        [
            buffers_asked_for_together_share_slabs,
            graphs_are_built_a_few_at_a_time,
            replays_of_a_long_scope_leave_others_a_turn,
            unread_replies_are_not_piled_up,
            abandoned_compiles_make_way,
            a_compile_ends_with_its_compiler,
            a_compile_ends_with_the_front,
            a_compile_does_not_wait_for_all_of_anothers,
            default_stream_can_be_replaced_while_it_is_busy,
            more_busy_streams_than_lanes,
            hundreds_of_clients,
        ]
    )
