"""Keeps the mixed closures of a mechanism independent as it turns; see `structure.closures`."""

from __future__ import annotations

import numpy as np

from acausal.compiler.structure.poses import Kinematics
from acausal.core.arrays import Floats
from acausal.runtime.problem import TIME, Problem
from acausal.simulation.program import Program

_NOTABLE_TURN = 0.3  # the sine of the angle by which the redundant directions have turned


def renew_mixing(program: Program, problem: Problem, p: Floats) -> bool:
    """For the pose in z. Returns whether the matrix has changed."""
    mechanism, system = program.flat.mechanism, program.system
    mixed, rank = list(mechanism.redundancy.mixed), mechanism.redundancy.mixed_rank
    if mechanism.whole is None or not mixed:
        return False
    whole = mechanism.whole
    kinematics = program.remember_for(p, "kinematics", lambda: Kinematics(whole, p, {}, {}))
    slots = system.slots.first[kinematics.variables]
    reader = program.remember("pose", lambda: system.elimination.reader(slots, p))
    pose = reader.values(p, problem.clock[[TIME]], problem.point[reader.places, None])[:, 0]
    slopes = kinematics.closure_slopes(pose)[mixed]
    new = np.linalg.svd(np.nan_to_num(slopes), full_matrices=len(mixed) > slopes.shape[1])[0].T
    old = problem.clock[mechanism.mixing].reshape(new.shape)
    if old.any() and np.linalg.norm(old[:rank] @ new[rank:].T) < _NOTABLE_TURN:
        return False
    problem.clock[mechanism.mixing] = problem.clock[mechanism.mixing + 1] = new.ravel()
    problem.move_to(problem.point)
    return True
