"""Runs mixed clients for long, with kills and faults. See "The soak" in docs/isolation.md."""

import argparse
import contextlib
import multiprocessing
import os
import random
import signal
import sys
import time
from pathlib import Path

import footprint
import jobs
import numpy as np

import gcclient

ROUNDS = 12  # The second half has lost workers. They would hide a leak in one that lives on.
WARM_UP_ROUNDS = 2
WARM_UP_JOBS = 40
KILL_EVERY_S = 0.5
LOSS_EVERY_S = 4
HUNG_AFTER_S = 120
MOST_TRIES = 4
MOST_REPORTS = 8
CRASHES = Path(__file__).parents[1] / "kernels" / "crashes.cu"
CRASH_KERNELS = 8  # Each ends the shared worker once, and from then on runs in quarantine.

forking = multiprocessing.get_context("fork")


class Board:
    """What the processes share. It has no lock, since any of them may be killed."""

    def __init__(self, places):
        self.stop = forking.RawValue("b", 0)
        self.losses = forking.RawValue("q", 0)  # Odd while a loss is under way.
        self.done = forking.RawArray("q", places)
        self.interrupted = forking.RawArray("q", places)


class Visit:
    """One connection. A buffer that no job touches has to outlast everything."""

    def __init__(self, board, place, client):
        self.board, self.place, self.client = board, place, client
        self.losses = board.losses.value

    def attempt(self, work, *args):
        """Repeats what a lost worker interrupts."""
        while True:
            signal.alarm(HUNG_AFTER_S)
            losses = self.board.losses.value
            for _ in range(MOST_TRIES):
                try:
                    result = work(*args)
                except gcclient.WorkInterruptedError as error:
                    if self.losses == self.board.losses.value and self.losses % 2 == 0:
                        raise
                    self.board.interrupted[self.place] += 1
                    cause = str(error)
                else:
                    self.losses = losses
                    return result
                self.take_errors()
            assert losses != self.board.losses.value, f"{work.__name__} always fails: {cause}"

    def take_errors(self):
        """Each stream of a job may have one. The default stream skips work until its own is taken,
        and a job that reads on another stream would never take it."""
        for _ in range(MOST_REPORTS):
            with contextlib.suppress(gcclient.WorkInterruptedError):
                return self.client.synchronize()

    def upload(self, host):
        array = self.client.array(host)
        self.client.synchronize()
        return array

    def work(self, rng, count):
        host = jobs.random_words(rng, 100_000)
        kept = self.attempt(self.upload, host)
        for _ in range(count):
            if self.board.stop.value:
                break
            self.attempt(jobs.JOBS[rng.integers(len(jobs.JOBS))], self.client, rng)
            self.board.done[self.place] += 1
        self.attempt(jobs.check, kept, host)


def run_client(board, place, seed):
    rng = np.random.default_rng(seed)
    while not board.stop.value:
        with gcclient.connect() as client:
            Visit(board, place, client).work(rng, rng.integers(1, 200) if place else sys.maxsize)


def crash_kernel(number):
    return gcclient.Kernel(CRASHES.read_text(), f"crash_{number % CRASH_KERNELS:02}")


def run_warm_up(seed):
    """The daemon keeps what it has compiled and loaded, which is no leak."""
    rng = np.random.default_rng(seed)
    with gcclient.connect() as client:
        for job in jobs.JOBS * WARM_UP_JOBS:
            job(client, rng)
        for number in range(CRASH_KERNELS):
            word = client.zeros(1, np.uint32)
            crash_kernel(number)(1, 1, (word,))
            assert word.item() == 1


def run_crasher(number):
    signal.alarm(HUNG_AFTER_S)
    with gcclient.connect() as client, client.current_stream(), jobs.refused(gcclient.FaultError):
        crash_kernel(number)(1, 1, (None,), checked=False)
        client.synchronize()


class Soak:
    def __init__(self, options):
        limit = ["--client-memory", str(jobs.QUOTA_BYTES)]
        self.client = gcclient.local(options.device, "cpu,cores=1", options=limit)
        self.places = options.clients
        self.board = Board(self.places)
        self.chance = random.Random(options.seed)
        self.counts = {"clients killed": 0, "workers killed": 0, "faults": 0}

    def start(self, function, *args):
        process = forking.Process(target=function, args=args, daemon=True)
        process.start()
        return process

    def start_client(self, place):
        return self.start(run_client, self.board, place, self.chance.getrandbits(64))

    def recoveries(self):
        return sum(each["recoveries"] for each in self.client.inspect("devices")["devices"])

    def lose_a_worker(self):
        before = self.recoveries()
        self.board.losses.value += 1
        workers = self.client.inspect("devices")["devices"][0]["workers"]
        if self.chance.random() < 0.5:
            os.kill(next(w["pid"] for w in workers if w["kind"] == "shared"), signal.SIGKILL)
            self.counts["workers killed"] += 1
        else:
            finish(self.start(run_crasher, self.counts["faults"]))
            self.counts["faults"] += 1
        deadline = time.monotonic() + HUNG_AFTER_S
        while self.recoveries() == before:
            assert time.monotonic() < deadline, "the daemon has not noticed a lost worker"
            time.sleep(0.01)
        self.board.losses.value += 1

    def kill_a_client(self, clients):
        """The first is spared, so that one connection lasts for the whole round."""
        place = self.chance.randrange(1, self.places)
        clients[place].kill()
        finish(clients[place], -signal.SIGKILL)
        clients[place] = self.start_client(place)
        self.counts["clients killed"] += 1

    def run_round(self, seconds, with_losses):
        self.board.stop.value = 0
        clients = [self.start_client(place) for place in range(self.places)]
        end = time.monotonic() + seconds
        next_loss = time.monotonic() + min(LOSS_EVERY_S, seconds) / 2
        while time.monotonic() < end:
            time.sleep(self.chance.uniform(0, 2 * KILL_EVERY_S))
            self.kill_a_client(clients)
            if with_losses and time.monotonic() >= next_loss:
                self.lose_a_worker()
                next_loss = time.monotonic() + LOSS_EVERY_S
        self.board.stop.value = 1
        for each in clients:
            finish(each)
        return footprint.measure(self.client)


def finish(process, status=0):
    process.join(HUNG_AFTER_S + 10)
    assert process.exitcode == status, f"a client ended with status {process.exitcode}"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default=os.environ.get("GC_TEST_DEVICE", "cpu"))
    parser.add_argument("--minutes", type=float, help="default: 30 on the CPU, and 3 on a GPU")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--seed", type=int, default=random.getrandbits(32))
    options = parser.parse_args()
    if options.clients < 2:
        parser.error("--clients takes 2 or more")
    options.minutes = options.minutes or (30 if options.device.startswith("cpu") else 3)
    return options


def main():
    options = parse_options()
    print(f"{options.minutes:g} minutes on {options.device}, --seed {options.seed}")
    print("round", "jobs".rjust(9), *footprint.SLACK, sep="  ", flush=True)
    soak, rests = Soak(options), []
    try:
        finish(soak.start(run_warm_up, options.seed))
        for number in range(ROUNDS):
            rests.append(soak.run_round(60 * options.minutes / ROUNDS, number >= ROUNDS // 2))
            cells = (f"{rests[-1][name]:{len(name)}}" for name in footprint.SLACK)
            print(f"{number + 1:5}  {sum(soak.board.done):9}", *cells, sep="  ", flush=True)
    except AssertionError:
        print(*soak.client.log_path.read_text().splitlines()[-40:], sep="\n", file=sys.stderr)
        raise
    counts = {"jobs checked": sum(soak.board.done), "interrupted": sum(soak.board.interrupted)}
    print(", ".join(f"{count} {name}" for name, count in {**counts, **soak.counts}.items()))
    levels = rests[: WARM_UP_ROUNDS + 1]
    problems = [*footprint.growth(levels, rests[: ROUNDS // 2]), *footprint.growth(levels, rests)]
    soak.client.close()
    if soak.client.process.returncode:
        problems.append(f"the daemon ended with status {soak.client.process.returncode}")
    print(*problems or ["Memory and descriptors stayed flat."], sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
