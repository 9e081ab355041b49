"""Keratin, whose models and timing loop are in C."""

import numpy as np

from compare.contest import LEARNING_RATE, Array, Contestant, Problem
from compare.library import load, new_store, read_array


class Keratin(Contestant):
    @classmethod
    def load(cls, problem: Problem) -> None:
        load(problem.library)

    @classmethod
    def new_trial(cls, problem: Problem) -> int:
        library = load(problem.library)
        workload = library.workload_named(problem.workload.encode())
        variables = dict(problem.weights)
        if problem.learning_rate != LEARNING_RATE:
            variables["adam/learning_rate"] = np.array(problem.learning_rate)
        store = new_store(library, variables)
        trial: int = library.trial_new(workload, store, problem.has_dropout)
        library.kt_store_release(store)
        return trial

    @classmethod
    def ready_trial(cls, problem: Problem) -> int:
        trial = cls.new_trial(problem)
        if problem.cpu or problem.fast_math:  # an older build has no such choice
            cpu = problem.cpu and problem.cpu.encode()
            load(problem.library).trial_choose_code(trial, cpu, problem.fast_math)
        return trial

    def __init__(self, problem: Problem) -> None:
        self.library = library = load(problem.library)
        self.trial = self.ready_trial(problem)
        self.module = library.trial_compile(self.trial, problem.threads, False, None)
        self.memory_bytes = library.kt_module_memory(self.module)

    def result(self) -> Array:
        self.run(1)
        return read_array(self.library, self.library.trial_output(self.trial))

    def run(self, steps: int) -> None:
        self.seconds_per_step(steps)

    def seconds_per_step(self, steps: int) -> float:
        return self.library.trial_time(self.trial, self.module, steps)
